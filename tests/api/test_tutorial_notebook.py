"""The tutorial, run whole on the real SmolVLM-256M."""

import re
import sys
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient import NotebookClient

import diagram_probe as dp

TUTORIAL = Path(dp.__file__).parent / "docs/tutorial.ipynb"


class ThisPython(AsyncKernelManager):
    """Whatever kernels the machine has registered."""

    kernel_spec = KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])


def read():
    return nbformat.read(TUTORIAL, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def shown(notebook, source, kind):
    """The outputs of one kind from the one cell that holds this code."""
    (cell,) = (cell for cell in code_cells(notebook) if source in cell.source)
    return [output.data[kind] for output in cell.outputs if kind in output.get("data", {})]


def numbers(notebook, source):
    """The rows of the frame that a cell ends with."""
    (table,) = shown(notebook, source, "text/html")
    rows = re.findall(r"<tr>\s*<th>([^<]*)</th>(.*?)</tr>", table.partition("<tbody>")[2], re.DOTALL)
    return {name: list(map(float, re.findall(r"<td>(.*?)</td>", cells))) for name, cells in rows}


def test_the_tutorial_is_stored_without_outputs():
    nbformat.validate(notebook := read())
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # or the kernel would not draw inline
    notebook = read()
    client = NotebookClient(notebook, kernel_manager_class=ThisPython, timeout=1200)
    try:
        client.execute(cwd=str(tmp_path))  # raises at a cell's error
    finally:
        nbformat.write(notebook, tmp_path / "executed.ipynb")  # to look at after a failure

    for source, pictures in (("aspect = dp.make_aspect", 1), ("train[len(train)", 6), ("test = dp.make_dataset", 6)):
        (sheet,) = shown(notebook, source, "text/html")
        assert sheet.count("<img") == pictures
    for source in ("dp.plot_map(accuracy", "dp.plot_map(np.where", "fill_between"):
        assert len(shown(notebook, source, "image/png")) == 1

    first, *_, (node_a, *other_nodes) = numbers(notebook, "at_centres =").values()
    assert max(first) < 0.4
    assert node_a > max(0.5, *other_nodes)
    assert list(numbers(notebook, "dp.mean_patched_answers")) == ["clean", "patched", "control"]

    assert shown(notebook, "dp.load_results", "text/html")[-1].count("not enough data") == 2
    assert sorted(dp.load_results(tmp_path / "tutorial_results").jobs["render.arrow_scale"]) == [1, 3]
    assert (tmp_path / "tutorial_results/report.html").exists()
