import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SHORT_RUNS = """
import functools, gc, faceskull
gc.set_threshold(200_000)
faceskull.sample = functools.partial(faceskull.sample, max_draws=50, chains=2, cores=1)
build = faceskull.build_joint
faceskull.build_joint = lambda *models, skulls, **more: build(*models, skulls=2, cores=1, **more)
"""


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_its_pictures(path, tmp_path):
    """With short chains. `make notebooks` runs them in full."""
    notebook = nbformat.read(path, 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "outputs would go stale"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SHORT_RUNS))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    pictures = [cell for cell in cells if re.search(r"\.plot_|^(skull|heads?)$", cell.source, re.M)]
    assert pictures
    for cell in pictures:
        assert any("image/png" in output.get("data", ()) for output in cell.outputs), cell.source
