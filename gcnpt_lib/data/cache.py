"""A benchmark is parsed once, and cached as compressed arrays beside its raw files."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from gcnpt_lib.data import download
from gcnpt_lib.data.readers import Arrays
from gcnpt_lib.data.sources import Source
from gcnpt_lib.utils.files import atomic_write

CACHE_FILE = "gcnpt-v1.npz"  # increment the version when a reader's output changes


def data_home() -> Path:
    """Return the directory of the benchmarks: `GCNPT_DATA`, or else the user's cache directory."""
    if directory := os.environ.get("GCNPT_DATA"):
        return Path(directory).expanduser()
    import platformdirs  # part of the course extra

    return platformdirs.user_cache_path("gcnpt")


def load_cached_arrays(source: Source) -> Arrays:
    """Return the arrays of `source`, from the cache unless a raw file's hash has changed."""
    directory = data_home() / source.directory
    if source.is_array_file:
        download.download_missing_files(source, directory)
        return download.read_verified_arrays(source, directory)
    cache_path = directory.with_name(CACHE_FILE)
    with suppress(OSError, *download.PARSE_ERRORS), cache_path.open("rb") as file:
        arrays = dict(np.load(file))
        cached_hashes = set(arrays.pop("file_hashes", ()))
        if _list_file_hashes(source, directory) <= cached_hashes:  # raw files may be deleted
            return arrays

    download.download_missing_files(source, directory)
    file_hashes = sorted(_list_file_hashes(source, directory))
    arrays = {
        key: array.astype(np.int32) if array.dtype == np.int64 else array
        for key, array in download.read_verified_arrays(source, directory).items()
    }
    try:
        with atomic_write(cache_path) as path:
            np.savez_compressed(path, allow_pickle=False, file_hashes=file_hashes, **arrays)
    except OSError as error:  # a read-only directory costs only the time to parse again
        logging.getLogger(__name__).info("Not caching %s: %s", cache_path, error)
    return arrays


def _list_file_hashes(source: Source, directory: Path) -> set[str]:
    return set(map(" ".join, download.compute_file_hashes(source, directory).items()))
