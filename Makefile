# Needs only make and a python3: uv goes into .tools, and builds .venv with Python 3.12.
BIN := .venv/bin
UV := .tools/bin/uv

.PHONY: install example test lint typecheck constraints

install: .venv/.installed

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/.installed: pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -c constraints.txt -e '.[dev]'
	touch $@

example: install
	$(BIN)/python examples/phantom.py out/example

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy doesn't follow the mapping from folders to packages, so it checks the unpacked wheel.
typecheck: install
	rm -rf build
	$(UV) build --quiet --wheel --out-dir build/wheel
	$(BIN)/python -m zipfile --extract build/wheel/*.whl build/unpacked
	cd build/unpacked && ../../$(BIN)/mypy --config-file ../../pyproject.toml faceskull

constraints: $(UV)
	$(UV) pip compile --quiet --extra dev --no-header --no-annotate pyproject.toml -o constraints.txt
