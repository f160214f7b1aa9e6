"""Copies of the chapters with hints but no solutions."""

import re
from collections.abc import Sequence
from pathlib import Path

import nbformat

SOLUTION = re.compile(r"(?s)<details>\s*<summary>Solution</summary>.*</details>\s*")
WRONG_ANSWER = re.compile(r"(?s)<!-- A typical wrong answer.*?-->\s*")
BOOK_LINK = re.compile(r"\[([^][]+)\]\(\.\./(book/[\w-]+)\.md(#[\w-]+)?[^)]*\)")


def rewrite_book_links(markdown: str, book_url: str) -> str:
    """Point links to `../book/*.md` at `book_url`, or keep only their text if it is empty."""

    def format_link(match: re.Match[str]) -> str:
        text, page, fragment = match.groups(default="")
        return f"[{text}]({book_url.rstrip('/')}/{page}.html{fragment})" if book_url else text

    return BOOK_LINK.sub(format_link, markdown)


def write_student_copies(
    chapters: Sequence[Path], output_directory: Path, book_url: str = ""
) -> None:
    """Copy notebooks without their solutions and wrong-answer comments.

    Args:
        chapters: The paths of the notebooks.
        output_directory: Where to write the copies, under the same file names. It is created.
        book_url: The root of the published book, for `rewrite_book_links`.

    Raises:
        FileExistsError: If a copy would replace a file, which may hold someone's answers.
            Nothing is written in that case.
    """
    output_paths = [output_directory / chapter.name for chapter in chapters]
    for path in output_paths:
        if path.exists():
            raise FileExistsError(f"{path} exists: delete it, or choose another output directory")
    output_directory.mkdir(parents=True, exist_ok=True)
    for chapter, path in zip(chapters, output_paths, strict=True):
        notebook = nbformat.read(chapter, as_version=4)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = SOLUTION.sub("", WRONG_ANSWER.sub("", cell.source)).rstrip()
            cell.source = rewrite_book_links(cell.source, book_url)  # code displays Markdown too
            for output in cell.get("outputs", []):
                if markdown := output.get("data", {}).get("text/markdown"):
                    output.data["text/markdown"] = rewrite_book_links(markdown, book_url)
        nbformat.write(notebook, path)
