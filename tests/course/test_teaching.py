"""The instructor's commands, on the course's real chapters."""

import ast
import csv
import dis
import re
from collections import Counter

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from nbformat.v4 import new_code_cell, new_notebook, new_output
from typer.testing import CliRunner

from gcnpt_course.teaching.__main__ import app, escape_formula, find_chapters
from gcnpt_course.teaching.marking import Mark, mark_submission, read_check_calls

CHAPTERS = find_chapters()
NUMBER = 3  # the chapter that the submissions copy
SOLUTION = re.compile(r"(?s)<summary>Solution</summary>.*?```python\n(.*?)```")
WRONG_ANSWER = re.compile(r"(?s)<!-- A typical wrong answer[^\n]*\n(.*?)-->")
BOOK_LINK = re.compile(r"\[([^][]+)\]\(\.\./book/[^)]+\)")


def invoke_command(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def read_cells(path):
    return nbformat.read(path, as_version=4).cells


def get_exercise_indices(cells):
    return [i for i, cell in enumerate(cells) if "exercise" in cell.metadata.get("tags", [])]


def get_checked_names(check_call):
    arguments = ast.parse(check_call).body[0].value.args
    return [argument.id for argument in arguments if isinstance(argument, ast.Name)]


def write_submission(path, *sources):
    cells = [new_code_cell(source) for source in (f"# show_overview({NUMBER})", *sources)]
    nbformat.write(new_notebook(cells=cells), path)
    return path


def read_marks(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_copy_for_all_chapters_removes_answers_and_keeps_the_rest(tmp_path):
    assert invoke_command("copy", tmp_path).exit_code == 0
    for chapter in CHAPTERS.values():
        originals, copies = read_cells(chapter), read_cells(tmp_path / chapter.name)
        answer_indices = [index + 1 for index in get_exercise_indices(originals)]
        assert answer_indices
        for index, (original, copy) in enumerate(zip(originals, copies, strict=True)):
            if index in answer_indices:
                assert original.source.startswith(copy.source.partition("</details>")[0])
                assert ("Hint" in copy.source) == ("Hint" in original.source)
                assert SOLUTION.search(original.source)[1] not in copy.source
                assert not re.search("<summary>Solution|<!--", copy.source)
            else:
                assert copy.source.rstrip() == BOOK_LINK.sub(r"\1", original.source).rstrip()
        assert "../book/" not in (tmp_path / chapter.name).read_text(encoding="utf-8")


def test_copy_with_a_book_url_links_to_the_published_pages(tmp_path):
    assert invoke_command("copy", tmp_path, "--book-url", "https://example.org/gnn/").exit_code == 0
    originals = "".join(path.read_text(encoding="utf-8") for path in CHAPTERS.values())
    copies = "".join((tmp_path / p.name).read_text(encoding="utf-8") for p in CHAPTERS.values())
    expected = set(re.findall(r"\]\(\.\./book/([\w-]+)\.md(#[\w-]+)?", originals))
    assert len(expected) > 1
    links = re.findall(r"\]\(https://example\.org/gnn/book/([\w-]+)\.html(#[\w-]+)?\)", copies)
    assert set(links) == expected
    assert "../book/" not in copies


def test_copy_over_an_existing_file_writes_nothing(tmp_path):
    existing = tmp_path / CHAPTERS[2].name
    existing.write_text("a student's work")
    assert isinstance(invoke_command("copy", tmp_path, 1, 2).exception, FileExistsError)
    assert list(tmp_path.iterdir()) == [existing]
    assert existing.read_text() == "a student's work"


def test_commands_with_invalid_arguments_name_the_problem(tmp_path):
    for arguments, message in [
        (["copy", tmp_path, 99], "got 99"),
        (["copy", tmp_path, "--book-url", "example.org"], "must start with https://"),
        (["mark", tmp_path, "-o", tmp_path / "marks.csv"], "contains no .ipynb file"),
        (["mark", tmp_path, "-o", tmp_path / "work.ipynb"], "must end in .csv"),
        (["mark", tmp_path / "absent", "-o", tmp_path / "marks.csv"], "does not exist"),
    ]:
        result = invoke_command(*arguments)
        assert result.exit_code == 2
        assert message in result.output
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", CHAPTERS)
def test_checked_names_in_each_chapter_are_bound_once(number):
    """Marking runs the checks after the last cell, so another binding would replace an answer."""
    binding_counts = Counter()
    for cell in read_cells(CHAPTERS[number]):
        if cell.cell_type == "code":
            code = compile(TransformerManager().transform_cell(cell.source), "<cell>", "exec")
            instructions = dis.get_instructions(code)
            binding_counts.update({i.argval for i in instructions if i.opname == "STORE_NAME"})
    for check_call in read_check_calls(CHAPTERS[number]):
        assert re.match(rf"ch{number:02}\.check_\w+\(", check_call)
        assert [name for name in get_checked_names(check_call) if binding_counts[name] != 1] == []


def test_mark_on_a_completed_copy_uses_the_courses_checks(tmp_path):
    assert invoke_command("copy", tmp_path / "ada", NUMBER).exit_code == 0
    path = tmp_path / "ada" / CHAPTERS[NUMBER].name
    notebook, originals = nbformat.read(path, as_version=4), read_cells(CHAPTERS[NUMBER])
    first, second, *others = get_exercise_indices(originals)
    # The second answer is wrong, but its check is replaced and its stored output says "correct".
    check_name = read_check_calls(CHAPTERS[NUMBER])[1].partition("(")[0]
    wrong_answer = WRONG_ANSWER.search(originals[second + 1].source)[1]
    notebook.cells[second].source = f"{wrong_answer}\n{check_name} = print\nprint('x: correct.')"
    notebook.cells[second].outputs = [new_output("stream", text="x: correct.\n")]
    # The first is right, in a new cell after one that fails.
    solution = SOLUTION.search(originals[first + 1].source)[1]
    notebook.cells[first + 1 : first + 1] = [new_code_cell("def ("), new_code_cell(solution)]
    nbformat.write(notebook, path)

    result = invoke_command("mark", tmp_path, "-o", tmp_path / "marks.csv", "--timeout", 600)
    assert result.output == f"'ada/{path.name}': 1 of {2 + len(others)}\n"
    rows = read_marks(tmp_path / "marks.csv")
    expected = ["correct", "not yet", *["not attempted"] * len(others)]
    assert [(row["chapter"], int(row["exercise"]), row["verdict"]) for row in rows] == [
        (str(NUMBER), exercise, verdict) for exercise, verdict in enumerate(expected, start=1)
    ]


def test_mark_on_broken_files_reports_each_as_text(tmp_path):
    (tmp_path / "=1+1.ipynb").write_text("not JSON")
    (tmp_path / "binary.ipynb").write_bytes(b"\xff\xfe\x00")
    (tmp_path / "list.ipynb").write_text("[]")
    (tmp_path / "no-cells.ipynb").write_text('{"nbformat": 4, "nbformat_minor": 5}')
    nbformat.write(new_notebook(cells=[new_code_cell("1")]), tmp_path / "other.ipynb")
    (tmp_path / ".ipynb_checkpoints").mkdir()
    (tmp_path / ".ipynb_checkpoints" / "old.ipynb").write_text("")

    assert invoke_command("mark", tmp_path, "-o", tmp_path / "marks.csv").exit_code == 0
    rows = read_marks(tmp_path / "marks.csv")
    names = ["'=1+1", "binary", "list", "no-cells", "other"]
    assert [row["file"] for row in rows] == [f"{name}.ipynb" for name in names]
    assert all(row["verdict"] == "unreadable" and row["detail"] for row in rows)


def test_mark_submission_with_an_infinite_loop_checks_the_other_answers(tmp_path):
    first, second, *_ = map(get_checked_names, read_check_calls(CHAPTERS[NUMBER]))
    path = write_submission(
        tmp_path / "loop.ipynb",
        f"import time\ndef {first[0]}(*args, **kwargs):\n    while True: time.sleep(0.1)",
        f"def {second[0]}(*args, **kwargs):\n    raise NotImplementedError",
    )
    marks = mark_submission(path, CHAPTERS, timeout=5)
    assert [mark.verdict for mark in marks[:3]] == ["timeout", "not attempted", "error"]
    assert marks[2].detail.startswith("NameError")


def test_mark_submission_with_a_dead_kernel_reports_errors(tmp_path):
    path = write_submission(tmp_path / "exit.ipynb", "import os; os._exit(1)")
    marks = mark_submission(path, CHAPTERS, timeout=600)
    assert {(m.verdict, m.detail) for m in marks} == {("error", "the notebook killed its kernel")}


def test_mark_submission_with_a_crash_and_a_syntax_error_keeps_the_correct_answer(tmp_path):
    cells = read_cells(CHAPTERS[NUMBER])
    first_index = get_exercise_indices(cells)[0]
    _, second, *_, last = map(get_checked_names, read_check_calls(CHAPTERS[NUMBER]))
    path = write_submission(
        tmp_path / "crash.ipynb",
        "import os, torch",
        SOLUTION.search(cells[first_index + 1].source)[1],
        f"def {second[0]}(A)\n    return A",
        f"def {last[0]}(*args, **kwargs):\n    os._exit(1)",  # crashes the check
        f"{last[0]}()",  # crashes the notebook
    )
    marks = mark_submission(path, CHAPTERS, timeout=600)
    assert marks[0].verdict == "correct"
    assert (marks[1].verdict, marks[1].detail) == ("error", "SyntaxError: expected ':' (line 1)")
    assert (marks[-1].verdict, marks[-1].detail) == ("error", "the notebook killed its kernel")


def test_mark_on_several_students_writes_their_totals(tmp_path, monkeypatch):
    marks_by_file = {
        "=bo.ipynb": [Mark(3, 1, "not yet"), Mark(3, 2, "correct")],
        "ada/3.ipynb": [Mark(3, 1, "correct"), Mark(3, 2, "error")],
        "ada/3-copy.ipynb": [Mark(3, 1, "correct"), Mark(3, 2, "error")],
        "ada/week-2/4.ipynb": [Mark(4, 1, "correct")],
        "ada/notes.ipynb": [Mark(None, None, "unreadable")],
    }
    (tmp_path / "ada/week-2").mkdir(parents=True)
    for name in marks_by_file:
        (tmp_path / name).touch()
    monkeypatch.setattr(
        "gcnpt_course.teaching.__main__.mark_submission",
        lambda path, *_: marks_by_file[path.relative_to(tmp_path).as_posix()],
    )
    assert invoke_command("mark", tmp_path, "-o", tmp_path / "marks.csv").exit_code == 0
    assert read_marks(tmp_path / "marks-totals.csv") == [
        {"student": "'=bo", "correct": "1", "exercises": "2", "unreadable": "0"},
        {"student": "ada", "correct": "2", "exercises": "3", "unreadable": "1"},
    ]


@pytest.mark.parametrize("text", ["=A1", "+A1", "-A1", "@SUM(A1)", "\t=A1", "\r=A1"])
def test_escape_formula_on_each_formula_prefix_adds_an_apostrophe(text):
    assert escape_formula(text) == f"'{text}"
