"""Marks a completed copy of a chapter by executing it and then running the course's checks."""

import ast
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from gcnpt_course.teaching.kernel import VERDICT_MIME_TYPE
from gcnpt_lib.experiment.notebooks import ENCRYPTED, KERNEL, ONE_CPU_THREAD

CHAPTER_NUMBER = re.compile(r"show_overview\((\d+)\)")  # survives renaming the file
MAX_DETAIL_LENGTH = 300
STARTUP_TIMEOUT = 300  # seconds
KERNEL_CRASH = "the notebook killed its kernel"
SYNTAX_ERRORS = {"SyntaxError", "IndentationError", "TabError"}
UNDEFINED_NAME = re.compile(r"NameError: name '(\w+)' is not defined")


@dataclass(frozen=True)
class Mark:
    """The verdict on one exercise, or on a whole file if `exercise` is None."""

    chapter: int | None
    exercise: int | None
    verdict: str
    detail: str = ""


def read_check_calls(chapter: Path) -> list[str]:
    """Return the source of each exercise's last statement, which calls its check."""
    cells = nbformat.read(chapter, as_version=4).cells
    sources = [cell.source for cell in cells if "exercise" in cell.metadata.get("tags", [])]
    return [ast.unparse(ast.parse(source).body[-1]) for source in sources]


def mark_submission(path: Path, chapters: Mapping[int, Path], timeout: int) -> list[Mark]:
    """Execute a student's notebook in a new kernel, and check each of its answers.

    The notebook's code runs with the caller's privileges. An error or a timeout in one cell does
    not stop the later cells. After a kernel crash, the notebook is executed again without the
    cell that crashed. Stored outputs are ignored.

    Args:
        path: The student's notebook.
        chapters: Maps a chapter number to the course's own notebook, which supplies the checks.
        timeout: The seconds after which a cell or a check is interrupted.

    Returns:
        A mark for each exercise, or one "unreadable" mark if `path` is not a copy of a chapter.
    """
    try:
        sources = _read_code_cells(path)
    except Exception as error:  # nbformat raises many types on malformed files
        return [Mark(None, None, "unreadable", _format_error(type(error).__name__, str(error)))]
    match = CHAPTER_NUMBER.search("\n".join(sources))
    if not match or (number := int(match[1])) not in chapters:
        return [Mark(None, None, "unreadable", "no cell calls show_overview with a chapter number")]

    check_sources = [
        "from gcnpt_course.teaching.kernel import display_verdict\n"
        f"display_verdict({check_call!r}, globals())"
        for check_call in read_check_calls(chapters[number])
    ]
    cells = [new_code_cell(source) for source in [*sources, *check_sources]]
    while (crash_index := _execute_cells(cells, number, timeout)) is not None:
        cells[crash_index].metadata.tags = ["skip-execution"]  # nbclient's tag
        cells[crash_index].outputs = []

    marks = []
    for exercise, cell in enumerate(cells[len(sources) :], start=1):
        verdict, detail = _get_verdict(cell) or ("timeout", f"no verdict within {timeout} s")
        if verdict == "error" and (undefined := UNDEFINED_NAME.match(detail)):
            detail = _explain_undefined_name(undefined[1], cells[: len(sources)]) or detail
        marks.append(Mark(number, exercise, verdict, detail))
    return marks


def _execute_cells(cells: list[NotebookNode], number: int, timeout: int) -> int | None:
    """Execute `cells` of chapter `number` in place; return the index of a cell that crashed."""
    started_indices: list[int] = []
    notebook = new_notebook()
    notebook.cells = cells
    # Imported while the kernel starts, so that loading PyTorch does not count against `timeout`.
    preload = f"import gcnpt_course.teaching.kernel, gcnpt_course.chapters.ch{number:02}"
    client = NotebookClient(
        notebook,
        on_cell_execute=lambda cell, cell_index: started_indices.append(cell_index),
        kernel_name=KERNEL,
        config=ENCRYPTED,
        extra_arguments=[f"--IPKernelApp.exec_lines={preload}"],
        startup_timeout=STARTUP_TIMEOUT,
        allow_errors=True,
        timeout=timeout,
        interrupt_on_timeout=True,
        error_on_timeout={"ename": "Timeout", "evalue": "", "traceback": []},
        shutdown_kernel="immediate",
    )
    with TemporaryDirectory() as working_directory:  # for any files that the notebook writes
        try:
            client.execute(cwd=working_directory, env=os.environ | ONE_CPU_THREAD)
        except DeadKernelError:
            return started_indices[-1]
    return None


def _has_crashed(cell: NotebookNode) -> bool:
    return "skip-execution" in cell.metadata.get("tags", [])


def _explain_undefined_name(name: str, cells: Sequence[NotebookNode]) -> str | None:
    """Return the syntax error of a cell that contains `name`, or else any kernel crash."""
    for cell in cells:
        for output in cell.outputs:
            if output.get("ename") in SYNTAX_ERRORS and re.search(rf"\b{name}\b", cell.source):
                message = re.sub(r"\(\S+, (line \d+)\)$", r"(\1)", output.evalue)  # temporary file
                return _format_error(output.ename, message)
    return KERNEL_CRASH if any(map(_has_crashed, cells)) else None


def _read_code_cells(path: Path) -> list[str]:
    """Return the source of each code cell but the one that installs the course on Colab."""
    cells = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4).cells
    return [
        str(cell.source)
        for cell in cells
        if cell.cell_type == "code" and "colab" not in cell.metadata.get("tags", [])
    ]


def _get_verdict(check_cell: NotebookNode) -> tuple[str, str] | None:
    """Return the verdict and detail in an executed check cell, or None if it did not finish."""
    if _has_crashed(check_cell):
        return "error", KERNEL_CRASH
    for output in reversed(check_cell.outputs):
        if output.output_type == "error" and output.ename != "KeyboardInterrupt":
            return "error", _format_error(output.ename, output.evalue)
        if VERDICT_MIME_TYPE in output.get("data", {}):
            verdict, detail = output.data[VERDICT_MIME_TYPE]
            return verdict, detail[:MAX_DETAIL_LENGTH]
    return None


def _format_error(name: str, message: str) -> str:
    return " ".join(f"{name}: {message}".split())[:MAX_DETAIL_LENGTH]
