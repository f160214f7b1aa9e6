"""Settings shared by the tests and by the chapters under nbval."""

import os
import shutil
from pathlib import Path

import pytest

# `make test` gives each core one worker; more threads than cores would only slow them down.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# The longest files start first and the unit tests last, so that both workers finish together.
SLOW_PATH_PREFIXES = ("tests/notebooks/", "tests/book/", "tests/experiment/", "notebooks/")


def pytest_ignore_collect(collection_path, config):
    """`pytest -m cuda` imports only the files with such tests: a GPU machine may lack the book."""
    if config.option.markexpr == "cuda" and collection_path.match("test_*.py"):
        return b"mark.cuda" not in collection_path.read_bytes() or None
    return None


def pytest_collection_modifyitems(items):
    def get_priority(item):
        matches = [item.nodeid.startswith(prefix) for prefix in SLOW_PATH_PREFIXES]
        return [*matches, True].index(True)

    items.sort(key=get_priority)  # stable, so a notebook's cells stay in order


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch  # only now, because it reads the thread count as it is imported

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA card")


@pytest.fixture(scope="module")  # not session: its event loop would conflict with nbval's
def browser():
    """Headless Chromium that reaches only loopback: the one on the PATH, or Playwright's own."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(executable).exists():
            skip_or_fail = pytest.fail if os.environ.get("CI") else pytest.skip
            skip_or_fail("needs `chromium` on the PATH, or `playwright install chromium`")
        resolver_rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=executable, args=[resolver_rules])
