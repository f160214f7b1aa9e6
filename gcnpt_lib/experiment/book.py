"""Building the book from executed notebooks: `python -m gcnpt_lib.experiment.book`."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from gcnpt_lib.experiment.commands import PipelineError, run_command
from gcnpt_lib.experiment.profiles import ROOT

SOURCE_DIRECTORIES = {"_static", "benchmarks", "book", "gcnpt_lib", "notebooks", "scripts", "tests"}
IGNORE_CACHES = shutil.ignore_patterns("__pycache__", ".ipynb_checkpoints")
SOURCE_SUFFIXES = {".md", ".toml", ".txt", ".yml"}
DEMO_BANNER = (
    "Demo build: the pipeline's chapters were run here, briefly, on small built-in graphs. "
    "Chapter 15 shows the demo's table beside the published one."
)


def build(source: Path, output: Path) -> Path:
    """Build the book in `source` into `output/html`, and return its first page.

    Raises:
        PipelineError: On any warning or error. An earlier build is then left as it was.
    """
    print("Building the book", flush=True)
    output.mkdir(parents=True, exist_ok=True)
    # Sphinx warns only about pages that it reads anew, so every build starts empty.
    with TemporaryDirectory(dir=output) as temporary_directory:
        command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
        command += ["build", str(source), "--warningiserror", "--keep-going", "--path-output", "."]
        process = subprocess.run(command, cwd=temporary_directory, capture_output=True, check=False)
        if process.returncode:
            raise PipelineError(
                f"the book did not build:\n{process.stderr.decode(errors='replace')}"
            )
        shutil.rmtree(output / "html", ignore_errors=True)
        Path(temporary_directory, "_build", "html").rename(output / "html")
    return output / "html" / "index.html"


def copy_sources(root: Path, target: Path) -> None:
    """Copy the book, the packages and all that they link to from `root` to `target`."""
    target.mkdir(parents=True, exist_ok=True)
    for path in root.iterdir():
        if path.name in SOURCE_DIRECTORIES:
            shutil.copytree(path, target / path.name, ignore=IGNORE_CACHES)
        elif path.suffix in SOURCE_SUFFIXES:
            shutil.copy(path, target)


def build_demo(root: Path, executed_chapters: list[Path], output: Path) -> Path:
    """Build the book of `root` into `output`, with `executed_chapters` and a banner."""
    with TemporaryDirectory() as temporary_directory:
        source = Path(temporary_directory)
        copy_sources(root, source)
        for chapter in executed_chapters:
            shutil.copy(chapter, source / "notebooks")
        config = yaml.safe_load((root / "_config.yml").read_text(encoding="utf-8"))
        config["html"]["announcement"] = DEMO_BANNER
        config["execute"]["stderr_output"] = "remove"  # the progress bars
        (source / "_config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
        return build(source, output)


def main() -> None:
    """Build the book from the committed notebooks, into _build/html."""
    print(f"Open {build(ROOT, ROOT / '_build').as_uri()}")


if __name__ == "__main__":
    run_command(main)
