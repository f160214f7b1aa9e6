"""The pipeline and publishing, on a miniature checkout whose chapters are a few lines long."""

import os
import shutil
import signal

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from gcnpt_lib.experiment import ROOT, book, notebooks, pipeline, publish, tables
from gcnpt_lib.experiment.commands import PipelineError, run_command

PARAMETERS = 'profile = "published"\ndevice = "auto"'
WRITE = """
import os, pathlib, sys
if profile != "published":
    directory = pathlib.Path(os.environ["GCNPT_BUILD"], profile)
    print("training", file=sys.stderr)
    for name in {names}:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(f"device\\n{{device}}\\n")
print("ran as", profile)
"""
MAIN_FILES = ("results/runs.csv", "weights/all.safetensors")
SHOW = "from gcnpt_lib.experiment import tables\nprint(tables.format_headline())"
TABLES = """
from pathlib import Path

def format_headline(directory=Path(__file__).parents[2] / "book/results"):
    return (directory / "runs.csv").read_text().split()[1] + r" \\1"
"""
FILES = {
    "README.md": "top\n<!-- headline -->\nold\n<!-- /headline -->\nend\n",
    "book/results/runs.csv": "device\nold\n",
    "book/results/settings.json": "{}",
    "book/results/speed.csv": "kept",
    "gcnpt_lib/__init__.py": "",
    "gcnpt_lib/experiment/tables.py": TABLES,
    "gcnpt_lib/weights/all.safetensors": "old",
    "_build/html/index.html": "old",
    "_config.yml": "html: {}\nexecute: {execute_notebooks: 'off'}\nonly_build_toc_files: true\n",
    "_toc.yml": "format: jb-book\nroot: notebooks/01-train\nchapters: [file: notebooks/02-show]\n",
}
EXPERIMENTS = {"main": (1, 2), "ssl": (3,)}


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_chapter(path, source, parameters=PARAMETERS):
    declaration = new_code_cell(parameters, metadata={"tags": ["parameters"]})
    cells = [new_markdown_cell("# Title"), declaration, new_code_cell(source)]
    notebook = new_notebook(cells=cells)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    write_file(path, nbformat.writes(notebook))


def read_checkout(root):
    """The content of every file that publishing may replace, by relative path."""
    files = {p.relative_to(root).as_posix(): p for p in root.rglob("*") if p.is_file()}
    work = ("_build/demo", "_build/paper", "_build/ssl")
    return {
        name: path.read_bytes()
        for name, path in files.items()
        if not name.startswith(work) and "__pycache__" not in name
    }


def list_changed_files(root, before):
    after = read_checkout(root)
    return {name for name in before | after if before.get(name) != after.get(name)}


def run_main(module, arguments=""):
    """Run the command of `module`, and return its exit code or error message."""
    with pytest.raises(SystemExit) as exit_info:
        run_command(module.main, arguments=arguments.split())
    return exit_info.value.code


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name, text in FILES.items():
        write_file(tmp_path / name, text)
    write_chapter(tmp_path / "notebooks/01-train.ipynb", WRITE.format(names=MAIN_FILES))
    write_chapter(
        tmp_path / "notebooks/02-show.ipynb", f'if profile == "published":\n    exec({SHOW!r})'
    )
    write_chapter(tmp_path / "notebooks/03-ssl.ipynb", WRITE.format(names=["results/ssl.csv"]))
    for profile in ("demo", "paper"):
        write_file(tmp_path / "_build" / profile / "record", "")
    monkeypatch.setenv("GCNPT_BUILD", str(tmp_path / "_build"))
    monkeypatch.setenv("GCNPT_COMMIT", "abc1234")
    monkeypatch.setattr(pipeline, "ROOT", tmp_path)
    monkeypatch.setattr(publish, "ROOT", tmp_path)
    monkeypatch.setattr(pipeline, "DEMO_STAGES", ((1, 3),))
    monkeypatch.setattr(publish, "EXPERIMENTS", EXPERIMENTS)
    monkeypatch.setattr(publish, "compute_source_hashes", lambda *_: {"gcnpt_lib.encoder": "1"})
    monkeypatch.setattr(tables, "format_score_table", lambda runs: runs)
    namespace = {"__file__": __file__}
    exec(TABLES, namespace)
    monkeypatch.setattr(tables, "format_headline", namespace["format_headline"])
    return tmp_path


@pytest.fixture
def skip_sphinx(monkeypatch):
    def build(source, output):
        write_file(output / "html/index.html", (source / "README.md").read_text())
        return output / "html/index.html"

    monkeypatch.setattr(book, "build", build)


@pytest.fixture
def finished_run(root, skip_sphinx, monkeypatch):
    """The work directory of a complete run. No kernel or other process starts, for speed."""

    def execute_chapter(chapter, output_path, parameters):
        for name in MAIN_FILES:
            write_file(root / "_build/paper" / name, "device\nnew\n")

    monkeypatch.setattr(notebooks, "execute_chapter", execute_chapter)
    monkeypatch.setattr(notebooks, "refresh_chapter", lambda path: path.write_text("refreshed"))
    assert not run_main(pipeline, "paper --device cpu --until 2")
    return root / "_build/paper"


def test_demo_starts_from_nothing_and_builds_own_book(root, capsys):
    before = read_checkout(root)
    assert not run_main(pipeline, "demo --device cpu")
    out, err = capsys.readouterr()
    assert "Running 01-train" in out and "training" in err
    assert "0    cpu" in out and (root / "_build/demo/html/index.html").as_uri() in out
    page = (root / "_build/demo/html/notebooks/01-train.html").read_text(encoding="utf-8")
    assert "ran as demo" in page and "Demo build" in page
    assert (root / "_build/demo/results/ssl.csv").exists()
    assert read_checkout(root) == before
    assert not (root / "_build/demo/record").exists() and (root / "_build/paper/record").exists()


def test_paper_stopped_then_resumed_publishes(root, skip_sphinx):
    before = read_checkout(root)
    assert not run_main(pipeline, "paper --device cpu --fresh --until 1")
    assert read_checkout(root) == before and not (root / "_build/paper/record").exists()

    (root / "_build/paper/results/.temporary.csv").touch()
    assert not run_main(pipeline, "paper --device cpu --from 2")
    assert (root / "gcnpt_lib/weights/all.safetensors").read_text() == "device\ncpu\n"
    published = {path.name for path in (root / "book/results").iterdir()}
    assert published == {"runs.csv", "settings.json", "speed.csv", "timing.csv"}
    readme = FILES["README.md"].replace("old", r"cpu \1")  # the backslash must stay text
    assert (
        (root / "README.md").read_text() == (root / "_build/html/index.html").read_text() == readme
    )

    timing = pd.read_csv(root / "book/results/timing.csv")
    assert timing[["chapter", "fresh"]].values.tolist() == [["01-train", True], ["02-show", False]]
    assert timing.notna().all(axis=None) and set(timing["commit"]) == {"abc1234"}

    train, show, _ = (nbformat.read(path, 4) for path in notebooks.find_chapters([], root))
    assert train.cells[-1].outputs[0].text == "ran as published\n"
    assert "cpu" in show.cells[-1].outputs[0].text  # it imported the staged package
    assert show.cells[-1].metadata == {} and "version" not in show.metadata.language_info


def test_paper_second_experiment_publishes_only_own_files(root, skip_sphinx):
    before = read_checkout(root)
    assert not run_main(pipeline, "paper --experiment ssl --device cpu --fresh")
    assert list_changed_files(root, before) == {
        "book/results/ssl.csv",
        "book/results/ssl-timing.csv",
        "notebooks/03-ssl.ipynb",
        "_build/html/index.html",
    }
    assert [path.name for path in (root / "_build/paper").iterdir()] == ["record"]
    assert os.environ["GCNPT_BUILD"] == str(root / "_build")

    write_file(root / "gcnpt_lib/weights/all.safetensors", "retrained")
    assert "all.safetensors changed" in run_main(publish, "--experiment ssl")


def test_paper_failing_chapter_named_and_work_kept(root):
    write_chapter(root / "notebooks/02-show.ipynb", "1 / 0")
    before = read_checkout(root)
    assert "02-show failed with ZeroDivisionError: division by zero" in run_main(pipeline, "paper")
    assert "ZeroDivisionError" in (root / "_build/paper/notebooks/02-show.ipynb").read_text()
    assert "02-show has not finished" in run_main(publish)
    with pytest.raises(PipelineError, match="02-show failed with ZeroDivisionError"):
        notebooks.refresh_chapter(root / "notebooks/02-show.ipynb")
    assert read_checkout(root) == before
    assert (root / "_build/paper/record").exists()
    assert (root / "_build/paper/results/runs.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("papr", "must be demo or paper"),
        ("published", "must be demo or paper"),
        ("paper --fresh --seeds 3", "No such option"),
        ("paper --fresh --device gpu", "'gpu'"),
        ("paper --fresh --device meta", "'meta'"),
        ("paper --fresh --experiment sll", "one of main, ssl"),
        ("demo --experiment ssl", "goes with paper"),
        ("demo --until 2", "two of the chapters"),
        ("paper --fresh --until 3", "two of the chapters"),
        ("paper --from 2 --until 1", "two of the chapters"),
        ("paper --fresh --from 2", "continues a paper run"),
        ("paper --fresh", "02-show has no parameter device"),
    ],
)
def test_pipeline_invalid_arguments_rejected_before_any_work(root, capsys, arguments, message):
    write_chapter(root / "notebooks/02-show.ipynb", SHOW, 'profile = "published"\ndevise = "auto"')
    assert message in str(run_main(pipeline, arguments)) + capsys.readouterr().err
    assert [path.name for path in root.glob("_build/[dp]*/*")] == ["record", "record"]


def test_paper_from_unfinished_chapter_rejected(root):
    assert "01-train has not finished" in run_main(pipeline, "paper --from 2")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("_build/paper/weights/all.safetensors", "other", "weights/all.safetensors changed"),
        ("_build/paper/results/extra.csv", "", "results/extra.csv changed"),
        ("_build/paper/results/runs.csv", None, "results/runs.csv changed"),
        ("_build/paper/progress.json", None, "01-train has not finished"),
        ("notebooks/gcnpt_course/studies/new.py", "", "studies/new.py changed"),
        ("book/results/settings.json", "[]", "settings.json changed"),
        ("notebooks/02-show.ipynb", '{"cells": []}', "02-show.ipynb changed"),
    ],
)
def test_publish_stale_file_changes_nothing(root, finished_run, name, text, message):
    if text is None:
        (root / name).unlink()
    else:
        write_file(root / name, text)
    before = read_checkout(root)
    assert message in run_main(publish)
    assert read_checkout(root) == before


def test_publish_library_edited_rejected(finished_run, monkeypatch):
    monkeypatch.setattr(publish, "compute_source_hashes", lambda *_: {"gcnpt_lib.encoder": "2"})
    assert "gcnpt_lib.encoder changed" in run_main(publish)
    assert "gcnpt_lib.encoder changed" in run_main(pipeline, "paper --device cpu --from 2")


def test_publish_chapters_on_different_devices_rejected(root, finished_run):
    chapter = root / "notebooks/02-show.ipynb"
    run = publish.PaperRun("main")
    run.mark_finished(chapter, run.hash_inputs(chapter), "cuda")
    assert "ran on cuda, not cpu" in run_main(publish)


def test_publish_after_partial_rerun_rejected(finished_run):
    write_file(finished_run / "results/obsolete.csv", "")
    assert not run_main(pipeline, "paper --device cpu --until 1")
    assert not (finished_run / "results/obsolete.csv").exists()
    assert "02-show has not finished" in run_main(publish)


@pytest.mark.parametrize(("module", "step"), [(notebooks, "refresh_chapter"), (book, "build")])
def test_publish_failing_step_changes_nothing(root, finished_run, monkeypatch, module, step):
    def fail(*_):
        raise PipelineError("injected failure")

    monkeypatch.setattr(module, step, fail)
    before = read_checkout(root)
    assert "injected failure" in run_main(publish)
    assert read_checkout(root) == before


def test_publish_chapter_edited_meanwhile_keeps_edit(root, finished_run, monkeypatch):
    chapter, before = root / "notebooks/03-ssl.ipynb", read_checkout(root)
    monkeypatch.setattr(notebooks, "refresh_chapter", lambda _: chapter.write_text("edited"))
    assert "03-ssl.ipynb was edited during publishing" in run_main(publish)
    assert list_changed_files(root, before) == {"notebooks/03-ssl.ipynb"}
    assert chapter.read_text() == "edited"


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_publish_interrupted_after_any_move_rolls_back(root, finished_run, monkeypatch, interrupt):
    before, move, moves = read_checkout(root), shutil.move, []

    def move_then_interrupt(source, target):
        move(source, target)
        moves.append(target)
        if len(moves) == limit:
            signal.raise_signal(interrupt)

    monkeypatch.setattr(shutil, "move", move_then_interrupt)
    for limit in range(1, 16):  # two moves for each of seven paths, and one for the new timing.csv
        moves.clear()
        assert run_main(publish)
        assert read_checkout(root) == before, limit
    limit = None
    moves.clear()
    assert not run_main(publish)
    assert (len(moves), len(list_changed_files(root, before))) == (15, 8)


def test_execute_chapter_shutdown_sends_no_interrupt(root):
    """A SIGINT that arrives while the kernel handles a request makes it log an error."""
    source = """
import pathlib, signal
signal.signal(signal.SIGINT, lambda *_: pathlib.Path("interrupted").touch())
kernel = get_ipython().kernel
kernel.pre_handler_hook = kernel.post_handler_hook = lambda: None  # they replace the handler
import atexit; atexit.register(pathlib.Path("exited").touch)
"""
    write_chapter(root / "notebooks/02-show.ipynb", source)
    notebooks.execute_chapter(root / "notebooks/02-show.ipynb", root / "executed.ipynb", {})
    assert (root / "notebooks/exited").exists()
    assert not (root / "notebooks/interrupted").exists()


def test_build_warning_raises_and_keeps_earlier_book(root):
    (root / "notebooks/02-show.ipynb").unlink()
    with pytest.raises(PipelineError, match="02-show"):
        book.build(root, root / "_build")
    assert (root / "_build/html/index.html").read_text() == "old"


def test_copy_sources_includes_course_package_without_caches(tmp_path):
    book.copy_sources(ROOT, tmp_path)
    course = tmp_path / "notebooks/gcnpt_course"
    assert (course / "chapters/ch01.py").exists() and list(course.glob("widgets/*.js"))
    assert not list(tmp_path.rglob("__pycache__"))


def test_experiments_every_chapter_declares_pipeline_parameters():
    numbers = {number for chapters in publish.EXPERIMENTS.values() for number in chapters}
    assert {number for stage in pipeline.DEMO_STAGES for number in stage} <= numbers
    for chapter in notebooks.find_chapters(numbers):
        notebooks.check_parameters(chapter, {"profile": "paper", "device": "cpu"})
