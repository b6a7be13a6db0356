# Needs only make and a python3: uv goes into .tools, and builds .venv with Python 3.14.
BIN := .venv/bin
UV := .tools/bin/uv
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: install demo example notebooks test test-all lint wheel typecheck wheel-demo constraints

install: .venv/.installed

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/.installed: pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	$(BIN)/faceskull demo --out out/demo

example: install
	$(BIN)/python examples/swap_prior.py out/example

notebooks: install
	rm -rf out/notebooks && mkdir -p out && cp -R notebooks out/
	$(BIN)/jupyter-execute --inplace out/notebooks/*.ipynb

test: install
	$(PYTEST) -m "not slow"

test-all: install
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

wheel: | $(UV)
	rm -rf build
	$(UV) build --quiet --wheel --out-dir build/wheel

# mypy doesn't follow the mapping from folders to packages, so it checks the unpacked wheel.
typecheck: install wheel
	$(BIN)/python -m zipfile --extract build/wheel/*.whl build/unpacked
	cd build/unpacked && ../../$(BIN)/mypy --config-file ../../pyproject.toml faceskull

# The demo as a new user meets it: from the wheel, outside the checkout, with no dev extras.
wheel-demo: wheel
	away=$$(mktemp -d) && trap 'rm -rf "$$away"' EXIT \
	&& $(UV) venv --quiet "$$away/venv" \
	&& $(UV) pip install --quiet --python "$$away/venv" -c constraints.txt build/wheel/*.whl \
	&& cd "$$away" && FACESKULL_CACHE=cache venv/bin/faceskull demo && test -s faceskull-demo/report.html

constraints: $(UV)
	$(UV) pip compile --quiet --extra dev --no-header --no-annotate pyproject.toml -o constraints.txt
