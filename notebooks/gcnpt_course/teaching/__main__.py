"""The commands `python -m gcnpt_course.teaching copy` and `... mark`."""

import csv
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple, fields
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from gcnpt_course.teaching.marking import Mark, mark_submission
from gcnpt_course.teaching.student_copies import write_student_copies
from gcnpt_lib.experiment import ROOT

app = typer.Typer(
    help="Write student copies of the chapters, and mark completed copies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def find_chapters() -> dict[int, Path]:
    """Map each chapter number to its notebook; raise `FileNotFoundError` outside a clone."""
    paths = sorted(ROOT.glob("notebooks/[0-9][0-9]-*.ipynb"))
    if not paths:
        raise FileNotFoundError(f"no chapters in {ROOT / 'notebooks'}: install from a clone")
    return {int(path.name[:2]): path for path in paths}


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def write_totals(marks_by_student: Mapping[str, list[Mark]], path: Path) -> None:
    """Write a CSV row for each student. An exercise that was submitted twice counts once."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_STRINGS)
        writer.writerow(["student", "correct", "exercises", "unreadable"])
        for student, marks in marks_by_student.items():
            correct = {(m.chapter, m.exercise) for m in marks if m.verdict == "correct"}
            exercises = {(m.chapter, m.exercise) for m in marks if m.chapter}
            unreadable_count = sum(m.verdict == "unreadable" for m in marks)
            writer.writerow(
                [escape_formula(student), len(correct), len(exercises), unreadable_count]
            )


@app.command("copy")
def copy_chapters(
    output_directory: Annotated[Path, Argument(file_okay=False, help="Where to write them.")],
    numbers: Annotated[list[int] | None, Argument(help="Chapter numbers; by default, all.")] = None,
    book_url: Annotated[
        str,
        Option(
            envvar="GCNPT_BOOK_URL",
            help="The published book's root. Without it, links to its pages become plain text.",
        ),
    ] = "",
) -> None:
    """Write copies of the chapters that have the hints but not the solutions."""
    chapters = find_chapters()
    selected = set(numbers or chapters)
    if unknown := selected - chapters.keys():
        raise BadParameter(f"chapters run from 1 to {max(chapters)}, got {min(unknown)}")
    if book_url and not book_url.startswith(("https://", "http://")):
        raise BadParameter(f"--book-url must start with https:// or http://, got {book_url}")
    write_student_copies([chapters[n] for n in sorted(selected)], output_directory, book_url)
    print(f"{output_directory}: wrote {len(selected)} of {len(chapters)} chapters")


@app.command("mark")
def mark_directory(
    directory: Annotated[
        Path, Argument(exists=True, file_okay=False, help="Searched recursively for notebooks.")
    ],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The .csv to write.")],
    timeout: Annotated[int, Option(min=1, help="Seconds allowed for each cell.")] = 60,
) -> None:
    """Execute completed copies, and write a row for each exercise of each.

    Each student's totals go beside the output, in <name>-totals.csv.

    The students' code runs with your privileges: use a container or a throwaway account.
    """
    if output.suffix.lower() != ".csv":
        raise BadParameter(f"--output must end in .csv, got {output}")
    chapters = find_chapters()
    paths = sorted(path.relative_to(directory) for path in directory.rglob("*.ipynb"))
    # Hidden names are JupyterLab's checkpoints and macOS's resource forks.
    paths = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    if not paths:
        raise BadParameter(f"{directory} contains no .ipynb file")
    output.parent.mkdir(parents=True, exist_ok=True)
    marks_by_student: dict[str, list[Mark]] = defaultdict(list)
    # The byte-order mark makes Excel read the file as UTF-8.
    with output.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_STRINGS)
        writer.writerow(["file", *(field.name for field in fields(Mark))])
        for path in paths:
            marks = mark_submission(directory / path, chapters, timeout)
            writer.writerows(map(escape_formula, [path.as_posix(), *astuple(m)]) for m in marks)
            file.flush()  # an interrupted run keeps its rows
            marks_by_student[path.parts[0].removesuffix(".ipynb")] += marks
            correct_count = sum(mark.verdict == "correct" for mark in marks)
            result = f"{correct_count} of {len(marks)}" if marks[0].chapter else "unreadable"
            print(f"{path.as_posix()!r}: {result}", flush=True)
    write_totals(marks_by_student, output.with_stem(f"{output.stem}-totals"))


if __name__ == "__main__":
    try:
        app(prog_name="python -m gcnpt_course.teaching")
    except OSError as error:
        sys.exit(f"error: {error}")
