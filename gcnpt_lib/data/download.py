"""Downloading a benchmark's raw files, and rejecting any that are not the published ones."""

import hashlib
import shutil
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

import numpy as np

from gcnpt_lib.data.readers import UNKNOWN, Arrays
from gcnpt_lib.data.sources import Counts, Source
from gcnpt_lib.graph import Graph

# What parsing a corrupt text, array or zip file can raise.
PARSE_ERRORS = (ValueError, LookupError, TypeError, RuntimeError, EOFError, BadZipFile, zlib.error)


class DataError(OSError):
    """A benchmark's files are missing or corrupt. The message says how to replace them."""


def download_missing_files(source: Source, directory: Path) -> None:
    """Download the files of `source` that `directory` lacks. A failure leaves none behind."""
    missing = [name for name in source.files if not (directory / name).exists()]
    if not missing:
        return
    try:
        import pooch  # part of the course extra

        directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".download-", dir=directory) as staging:
            if source.is_archive:
                archive = directory / Path(source.url).name
                if archive.exists():  # a manual download, which pooch then only unpacks
                    shutil.copy(archive, staging)
                members = pooch.retrieve(source.url, None, archive.name, staging, pooch.Unzip())
                for member in map(Path, members):
                    member.replace(Path(staging, member.name))
            else:
                for name in missing:
                    pooch.retrieve(source.get_url(name), source.files[name], name, staging)
            if source.is_archive or source.is_array_file:  # pooch had no hash to check
                _parse_files(source, Path(staging))
            for name in missing:
                Path(staging, name).replace(directory / name)
    except (OSError, ImportError, *PARSE_ERRORS) as error:
        raise DataError(
            f"could not download to {directory}: {error}\n"
            "If that directory is not writable, set GCNPT_DATA to one that is.\n"
            + _format_download_instructions(source, directory, missing)
        ) from error


def read_verified_arrays(source: Source, directory: Path) -> Arrays:
    """Parse the files in `directory`. Raises `DataError` if a hash or a count is wrong."""
    try:
        return _parse_files(source, directory)
    except PARSE_ERRORS as error:
        names = _find_hash_mismatches(source, directory) or list(source.files)
        raise DataError(
            f"the copy in {directory} is corrupt: {error}\n"
            f"Delete {', '.join(names)} there, and the next load downloads again.\n"
            + _format_download_instructions(source, directory, names)
        ) from error


def compute_file_hashes(source: Source, directory: Path) -> dict[str, str]:
    """Return the SHA-256 of each file of `source` that exists in `directory`, by name."""
    paths = (directory / name for name in source.files)
    return {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in paths if p.exists()}


def _parse_files(source: Source, directory: Path) -> Arrays:
    if names := _find_hash_mismatches(source, directory):  # before anything is unpickled
        raise ValueError(f"{names[0]} does not have the SHA-256 {source.files[names[0]]}")
    arrays = source.read(directory)
    if source.counts and (counts := _compute_counts(arrays)) != source.counts:
        raise ValueError(f"expected {source.counts}, got {counts}")
    return arrays


def _find_hash_mismatches(source: Source, directory: Path) -> list[str]:
    hashes = compute_file_hashes(source, directory)
    return [name for name, known in source.files.items() if known and hashes.get(name) != known]


def _compute_counts(arrays: Arrays) -> Counts:
    labels = arrays["labels"]
    graph_of_node = arrays.get("graph_of_node", np.zeros(len(labels)))
    return Counts(
        graphs=int(np.count_nonzero(np.diff(graph_of_node))) + 1,
        nodes=len(graph_of_node),
        edges=Graph.from_edge_index(arrays["edges"], len(graph_of_node)).num_edges,
        labels=labels.size,
        classes=len(np.unique(labels[labels != UNKNOWN])),
        features=int(arrays["feature_shape"][1]) if "feature_shape" in arrays else 0,
    )


def _format_download_instructions(source: Source, directory: Path, names: list[str]) -> str:
    urls = dict.fromkeys(map(source.get_url, names))
    destination = f"as {directory.joinpath(*names)}" if source.is_array_file else f"in {directory}"
    return "\n  ".join([f"To download manually, save the following {destination}:", *urls])
