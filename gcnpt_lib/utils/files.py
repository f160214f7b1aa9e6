"""Writing a file so that no reader ever sees part of it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and is deleted if not.

    The new file gets the permissions and, if the user may set it, the group of the one it replaces.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        if path.is_file():
            temporary_path.touch(0o600)  # private while it is written
        yield temporary_path
        if path.is_file():
            with suppress(OSError, LookupError, AttributeError):  # Windows has no chown
                shutil.chown(temporary_path, group=path.stat().st_gid)
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
