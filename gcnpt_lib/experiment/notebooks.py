"""Executing chapters: as a stage of the experiment, or to refresh the committed outputs.

python -m gcnpt_lib.experiment.notebooks        # refresh every chapter
python -m gcnpt_lib.experiment.notebooks 4 7    # or only these
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import joblib
import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from traitlets.config import Config
from typer import Argument

from gcnpt_lib.experiment.commands import PipelineError, run_command
from gcnpt_lib.experiment.profiles import ROOT
from gcnpt_lib.utils.files import atomic_write


class OrderlyKernelManager(AsyncKernelManager):
    """Shuts a kernel down without the SIGINT that the base class sends first.

    That signal can arrive while the kernel still handles papermill's last request, and the kernel
    then logs an error. A kernel that is busy with a cell is terminated after a timeout instead.
    """

    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        if now:
            return await super().shutdown_kernel(now, restart)
        await self.request_shutdown(restart)
        await self.finish_shutdown(restart=restart)
        return await self.cleanup_resources(restart)


KERNEL = "python3"
ENCRYPTED = Config(
    {
        "KernelManager": {"transport_encryption": "auto"},  # or each kernel warns
        "NotebookClient": {"kernel_manager_class": OrderlyKernelManager},
    }
)
ONE_CPU_THREAD = {"CUDA_VISIBLE_DEVICES": "-1", "OMP_NUM_THREADS": "1"}
NUM_KERNELS = min(joblib.cpu_count(), 4)  # each uses about 1 GB of memory


def find_chapters(numbers: Iterable[int], root: Path = ROOT) -> list[Path]:
    """Return the notebooks of the chapters `numbers` in the checkout `root`, or all if none."""
    by_number = {int(path.name[:2]): path for path in root.glob("notebooks/[0-9][0-9]-*.ipynb")}
    try:
        return [by_number[number] for number in list(numbers) or sorted(by_number)]
    except KeyError as error:
        raise PipelineError(f"there is no chapter {error} in {root / 'notebooks'}") from None


def check_parameters(chapter: Path, parameters: dict[str, str]) -> None:
    """Raise `PipelineError` if `chapter` lacks one of `parameters`: papermill would only warn."""
    unknown = parameters.keys() - papermill.inspect_notebook(chapter).keys()
    if unknown:
        raise PipelineError(f"chapter {chapter.stem} has no parameter {', '.join(sorted(unknown))}")


def execute_chapter(chapter: Path, output_path: Path, parameters: dict[str, str]) -> None:
    """Execute `chapter` with `parameters` into `output_path`, forwarding its stderr."""
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with _wrap_kernel_errors(chapter):
        papermill.execute_notebook(
            chapter,
            output_path,
            parameters,
            kernel_name=KERNEL,
            config=ENCRYPTED,
            resources={"metadata": {"path": str(chapter.parent)}},  # `cwd` is not thread-safe
            request_save_on_cell_execute=False,
            progress_bar=False,
            stderr_file=sys.stderr,
        )


def refresh_chapter(chapter: Path) -> None:
    """Execute `chapter` in place with its defaults, storing no machine-specific metadata."""
    notebook = nbformat.read(chapter, as_version=4)
    # The kernel imports the packages beside `chapter`, which may be in a staged checkout.
    directories = [*map(str, chapter.parents[:2]), os.environ.get("PYTHONPATH")]
    paths = os.pathsep.join(filter(None, directories))
    client = NotebookClient(
        notebook,
        kernel_name=KERNEL,
        config=ENCRYPTED,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,  # the chunking of a stream depends on timing
    )
    with _wrap_kernel_errors(chapter):
        client.execute(cwd=chapter.parent, env=os.environ | ONE_CPU_THREAD | {"PYTHONPATH": paths})
    notebook.metadata.language_info.pop("version", None)
    with atomic_write(chapter) as path:
        path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    print(f"Refreshed {chapter.stem}", flush=True)


def map_chapters(
    function: Callable[[Path], None], chapters: Sequence[Path], num_kernels: int = NUM_KERNELS
) -> None:
    """Call `function` on each of `chapters`, `num_kernels` at a time.

    Raises:
        PipelineError: After all calls have ended, with a line for each that failed.
    """
    if len(chapters) == 1:  # only in the main thread does Ctrl-C reach the kernel
        return function(chapters[0])
    with ThreadPoolExecutor(num_kernels) as pool:
        futures = [pool.submit(function, chapter) for chapter in chapters]
        try:
            errors = [str(future.exception()) for future in futures if future.exception()]
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C waits only for running chapters
    if errors:
        raise PipelineError("\n".join(errors))
    return None


@contextmanager
def _wrap_kernel_errors(chapter: Path) -> Iterator[None]:
    try:
        yield
    except (papermill.PapermillExecutionError, CellExecutionError) as error:
        cause = f"{error.ename}: {error.evalue}"
        raise PipelineError(f"chapter {chapter.stem} failed with {cause}") from error
    except DeadKernelError as error:
        cause = "it was interrupted or ran out of memory"
        raise PipelineError(f"the kernel of chapter {chapter.stem} died: {cause}") from error


def main(
    chapters: Annotated[list[int] | None, Argument(help="Their numbers. Default: all.")] = None,
) -> None:
    """Execute committed chapters again, on the CPU. One that fails stays as it was."""
    map_chapters(refresh_chapter, find_chapters(chapters or []))


if __name__ == "__main__":
    run_command(main)
