"""Each notebook checks its own claims, so running it in a fresh kernel is the test."""

import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def count_figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def test_there_are_nine_notebooks():
    assert [path.name[0] for path in NOTEBOOKS] == list("123456789")


@each_notebook
def test_a_notebook_runs_without_warnings_and_draws_its_stored_figures(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    # With no directories to search, the only kernel is the one that this interpreter provides.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    assert manager.kernel_spec.argv[0] == sys.executable
    notebook = nbformat.read(path, as_version=4)
    stored = count_figures(notebook)
    client = NotebookClient(notebook, km=manager, timeout=600, resources={"metadata": {"path": tmp_path}})
    client.execute(cleanup_kc=True)
    assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []
    assert count_figures(notebook) == stored


@each_notebook
def test_a_stored_notebook_reads_well_without_a_kernel(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert count_figures(notebook) >= 3
    assert path.stat().st_size < 400_000
    for output in outputs(notebook):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        # A stored widget has no kernel behind it, and JupyterLab shows an error in its place.
        assert "application/vnd.jupyter.widget-view+json" not in output.get("data", {})
