"""Publishing a finished `paper` run, all or nothing: `python -m gcnpt_lib.experiment.publish`.

The run is validated, and everything that follows from it is built in a copy of the checkout. Only
then are the checkout's files replaced, by renames that a failure or an interrupt reverses.
"""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import joblib
from typer import Option

from gcnpt_lib.experiment import book, notebooks, tables
from gcnpt_lib.experiment.commands import PipelineError, run_command
from gcnpt_lib.experiment.experiment import get_build_directory
from gcnpt_lib.experiment.fingerprints import compute_source_hashes, hash_file, list_changed_keys
from gcnpt_lib.experiment.profiles import ROOT
from gcnpt_lib.utils.files import atomic_write

MAIN = "main"  # the experiment that trains the shipped encoders
# Each experiment runs, resumes and publishes independently of the others.
EXPERIMENTS = {MAIN: (4, *range(6, 17), 18), "completion": (19,), "adaptation": (20,), "ssl": (24,)}
TIMING_FILE = "results/timing.csv"
HEADLINE = re.compile(r"(<!-- headline -->).*?(<!-- /headline -->)", re.DOTALL)
ExperimentName = Annotated[str, Option(help=f"One of {', '.join(EXPERIMENTS)}.")]


class PaperRun:
    """The finished chapters of an experiment with their inputs, and the outputs after the last.

    Raises:
        ValueError: If `name` is not in `EXPERIMENTS`.
    """

    def __init__(self, name: str) -> None:
        if name not in EXPERIMENTS:
            raise ValueError(f"--experiment must be one of {', '.join(EXPERIMENTS)}, got {name!r}")
        self.name, self.chapters, self.is_main = name, EXPERIMENTS[name], name == MAIN
        # Its parent is the chapters' GCNPT_BUILD.
        self.directory = get_build_directory("paper" if self.is_main else f"{name}/paper")
        self.path = self.directory / "progress.json"
        self.state = json.loads(self.path.read_bytes()) if self.path.exists() else {}

    def list_outputs(self) -> list[Path]:
        """Return the tables and weights in the work directory, without temporary files."""
        patterns = "results/[!.]*.csv", "weights/[!.]*.safetensors"
        return sorted(path for pattern in patterns for path in self.directory.glob(pattern))

    def hash_inputs(self, chapter: Path) -> dict[str, str]:
        """Hash the code, settings and shipped weights that the results of `chapter` depend on."""
        root, cells = chapter.parents[1], json.loads(chapter.read_bytes())["cells"]
        files = [
            *root.glob("book/results/settings.json"),
            *root.glob(f"notebooks/gcnpt_course/chapters/ch{chapter.name[:2]}.py"),
            *root.glob("notebooks/gcnpt_course/studies/**/*.py"),
            *(() if self.is_main else root.glob("gcnpt_lib/weights/*.safetensors")),
        ]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        return {
            chapter.name: joblib.hash(code),
            **{path.relative_to(root).as_posix(): hash_file(path) for path in files},
            **compute_source_hashes(__name__, ["gcnpt_lib.experiment"]),
        }

    def mark_started(self, chapter: Path) -> None:
        """Forget `chapter` and all later ones. The first chapter also deletes earlier outputs."""
        finished = self.state.get("chapters", {})
        finished = {name: entry for name, entry in finished.items() if name < chapter.stem}
        if not finished:  # the records rebuild the outputs that the present code still writes
            for path in {*self.list_outputs()} - {self.directory / TIMING_FILE}:
                path.unlink()
        self._save({"chapters": finished})

    def mark_finished(self, chapter: Path, input_hashes: dict[str, str], device: str) -> None:
        """Store that `chapter` ran on `device`, with the `input_hashes` from before its start."""
        entry = {"inputs": input_hashes, "device": device}
        chapters = self.state["chapters"] | {chapter.stem: entry}
        self._save({"chapters": chapters, "outputs": self._hash_outputs()})

    def check_chapters(self, chapters: Iterable[Path], device: str | None = None) -> None:
        """Raise `PipelineError` unless `chapters` ran on one `device` with the present inputs."""
        for chapter in chapters:
            entry = self.state.get("chapters", {}).get(chapter.stem)
            if not entry:
                raise self._create_error(f"chapter {chapter.stem} has not finished")
            device = device or entry["device"]
            if entry["device"] != device:
                raise self._create_error(f"{chapter.stem} ran on {entry['device']}, not {device}")
            if names := list_changed_keys(entry["inputs"], self.hash_inputs(chapter)):
                raise self._create_error(f"{', '.join(names)} changed after {chapter.stem} ran")

    def check_outputs(self) -> None:
        """Raise `PipelineError` if an output was added, changed or deleted after the run."""
        if names := list_changed_keys(self.state.get("outputs", {}), self._hash_outputs()):
            raise self._create_error(f"{', '.join(names)} changed after the last chapter")

    def _hash_outputs(self) -> dict[str, str]:
        return {f"{path.parent.name}/{path.name}": hash_file(path) for path in self.list_outputs()}

    def _save(self, state: dict) -> None:
        self.state = state
        with atomic_write(self.path) as temporary_path:
            temporary_path.write_text(json.dumps(state))

    def _create_error(self, reason: str) -> PipelineError:
        target = "results" if self.is_main else f"results-{self.name}"
        return PipelineError(
            f"{self.directory} is not a complete, current run: {reason}. "
            f"Run `make {target}`, which reuses every valid record."
        )


def publish_run(run: PaperRun, root: Path) -> Path:
    """Update the checkout `root` from `run`, or change nothing.

    The main experiment replaces its tables, the encoders, the README's headline and every
    chapter's outputs. Another one replaces its tables and its own chapters' outputs.

    Returns:
        The first page of the rebuilt book.

    Raises:
        PipelineError: If the run is partial or stale, or a step fails with the new results.
    """
    run.check_chapters(notebooks.find_chapters(run.chapters, root))
    run.check_outputs()

    sources = [path for path in run.list_outputs() if run.is_main or path.suffix == ".csv"]
    outputs = {_get_destination(run, path): path for path in sources}
    numbers = [] if run.is_main else run.chapters
    chapters = [path.relative_to(root) for path in notebooks.find_chapters(numbers, root)]
    documents = [*chapters, Path("README.md")] if run.is_main else chapters
    originals = {path: (root / path).read_bytes() for path in documents}
    (root / "_build").mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="publish-", dir=root / "_build") as temporary_directory:
        staging = Path(temporary_directory, "checkout")
        book.copy_sources(root, staging)
        for destination, source in outputs.items():
            shutil.copyfile(source, staging / destination)
        if run.is_main:
            _write_headline(staging)
        notebooks.map_chapters(notebooks.refresh_chapter, [staging / path for path in chapters])
        page = book.build(staging, staging / "_build").relative_to(staging)
        for path, content in originals.items():
            if (root / path).read_bytes() != content:
                raise PipelineError(f"{path} was edited during publishing: nothing was replaced")
        backup = Path(temporary_directory, "backup")
        _replace_paths([*outputs, *documents, page.parent], staging, root, backup)
    return root / page


def _get_destination(run: PaperRun, output: Path) -> Path:
    """Return the path, relative to the checkout, that `output` replaces."""
    if output.suffix != ".csv":
        return Path("gcnpt_lib", "weights", output.name)
    needs_prefix = not run.is_main and output == run.directory / TIMING_FILE
    return Path("book", "results", f"{run.name}-{output.name}" if needs_prefix else output.name)


def _write_headline(staging: Path) -> None:
    headline = tables.format_headline(staging / "book" / "results")
    readme = staging / "README.md"
    text, match_count = HEADLINE.subn(
        lambda match: f"{match[1]}\n{headline}\n{match[2]}",
        readme.read_text(encoding="utf-8"),
    )
    if not match_count:
        raise PipelineError("README.md lacks <!-- headline --> and <!-- /headline -->")
    readme.write_text(text, encoding="utf-8", newline="\n")


def _replace_paths(paths: list[Path], staging: Path, root: Path, backup: Path) -> None:
    """Move `paths` from `staging` to `root`. On any exception, restore `root` from `backup`."""
    try:
        for path in paths:
            (backup / path).parent.mkdir(parents=True, exist_ok=True)
            if (root / path).exists():
                shutil.move(root / path, backup / path)
            shutil.move(staging / path, root / path)
    except BaseException:
        for path in paths:
            if not (staging / path).exists():
                shutil.move(root / path, staging / path)
            if (backup / path).exists():
                shutil.move(backup / path, root / path)
        raise


def main(experiment: ExperimentName = MAIN) -> None:
    """Replace the published results by those of a finished run."""
    print(f"Open {publish_run(PaperRun(experiment), ROOT).as_uri()}")


if __name__ == "__main__":
    run_command(main)
