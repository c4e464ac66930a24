"""The notebooks run from top to bottom, and are kept with their outputs."""

from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


def kinds(notebook):
    """For each cell, the formats of its outputs, or the stream that they went to."""
    return [
        sorted({kind for out in cell.outputs for kind in out.get("data", [out.get("name")])})
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_what_it_was_saved_with(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    saved = kinds(notebook)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    assert [[k for k in cell if k != "stderr"] for cell in kinds(notebook)] == saved
