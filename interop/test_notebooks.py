"""Notebooks that Jupyter's own library writes, and checks after they are edited."""

import base64
import json
import subprocess

import nbformat
import pytest
from nbformat import v4

PLOT = base64.b64encode(bytes(range(256)) * 40).decode()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "n.ipynb"


@pytest.fixture
def call(haft, path):
    def call(tool, status=0, **arguments):
        arguments = json.dumps({"path": path.name, **arguments})
        command = [haft, "call", tool, arguments, "--root", path.parent]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        assert ran.returncode == status, ran.stderr
        return ran.stdout + ran.stderr

    return call


@pytest.fixture(params=[4, 5], ids=["without ids", "with ids"])
def notebook(request, path):
    cells = []
    for n in range(20):
        outputs = [
            v4.new_output("stream", text=f"printed {n}\n"),
            v4.new_output("display_data", {"image/png": PLOT, "text/plain": "<Figure>"}),
            v4.new_output("execute_result", {"text/plain": f"result {n}"}, execution_count=n),
            v4.new_output("error", ename="E", evalue=str(n), traceback=[f"\x1b[31mE\x1b[0m: {n}"]),
        ]
        cells.append(v4.new_markdown_cell(f"## Étape {n}\n\nText."))
        cells.append(v4.new_code_cell(f'x = {n}\nprint("printed {n}")', outputs=outputs))
    notebook = v4.new_notebook(cells=cells)
    notebook.nbformat_minor = request.param
    if request.param < 5:
        for cell in notebook.cells:
            del cell["id"]
    nbformat.write(notebook, path)
    return notebook


def checked(path):
    """The notebook, which must be valid and laid out just as Jupyter would save it."""
    text = path.read_text(encoding="utf-8")
    assert list(nbformat.validator.iter_validate(json.loads(text))) == []
    notebook = nbformat.reads(text, as_version=4)
    assert nbformat.writes(notebook) + "\n" == text
    return notebook


def test_every_cell_and_output_arrives_in_order(notebook, call):
    rest = call("read")
    assert PLOT[:40] not in rest and len(rest) < 6000
    for number, cell in enumerate(notebook.cells, 1):
        expected = f"# %% Cell {number} ({cell.cell_type})\n{cell.source}\n"
        assert expected in rest
        rest = rest.split(expected, 1)[1]
        if cell.cell_type == "code":
            n = number // 2 - 1
            assert rest.startswith(f"\n# %% Output\nprinted {n}\n[image/png, ")
            assert rest.split("]\n", 1)[1].startswith(f"result {n}\nE: {n}\n")


def test_an_edit_changes_one_source(notebook, call, path):
    assert "stale" in call("edit", old="printed 19", new='é \\ "\n\tend')
    notebook.cells[-1].source = 'x = 19\nprint("é \\ "\n\tend")'
    assert checked(path) == notebook


def test_cells_are_added_deleted_and_retyped(notebook, call, path):
    call("edit", old="# %% Cell 3 (markdown)", new="# %% Cell 3 (code)")
    call("edit", old="# %% Cell 4 (code)", new="# %% Cell 4 (raw)")
    call("edit", old='# %% Cell 2 (code)\nx = 0\nprint("printed 0")\n', new="")
    call("write", content="# %% Cell (code)\ny\n\n# %% Cell (code)\ny\n", append=True)
    cells = checked(path).cells
    assert [cell.cell_type for cell in cells[:3]] == ["markdown", "code", "raw"]
    assert cells[3:-2] == notebook.cells[4:]
    assert [cell.source for cell in cells[-2:]] == ["y", "y"]


def test_writing_back_what_was_read_changes_nothing(notebook, call, path):
    shown = call("read")
    call("write", content=shown[: shown.rindex("\n[")])
    assert checked(path) == notebook


def test_write_makes_a_new_notebook(call, path):
    call("write", content="# %% Cell (markdown)\n# Title\n\n# %% Cell (code)\n1 + 1\n")
    assert [cell.source for cell in checked(path).cells] == ["# Title", "1 + 1"]


def test_an_edit_of_the_json_must_leave_it_valid(notebook, call, path):
    refusal = call("edit", status=1, old='"execution_count": 7,', new='"count": 7,')
    assert "has no `execution_count`" in refusal
    call("edit", old='"execution_count": 7,', new='"execution_count": 8,')
    assert checked(path).cells[15].outputs[2].execution_count == 8
