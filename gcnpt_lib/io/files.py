"""The limits on inputs, their text, and outputs as .csv, .npz or .parquet files."""

import gzip
import io
import logging
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
from tqdm import trange

from gcnpt_lib.io.values import FORMULA_PATTERN, NUMBER_PATTERN
from gcnpt_lib.utils import atomic_write

log = logging.getLogger(__name__)

CHUNK_ROWS = 10_000
CHUNK_CHARACTERS = 1_000_000
LIMITS = {
    "nodes": 2_000_000,
    "edges": 20_000_000,
    "nodes times classes": 20_000_000,
    "feature values": 256_000_000,
    "lines": 25_000_000,
    "bytes": 1_000_000_000,
    "bytes for this format": 100_000_000,  # parsed into Python objects: twenty times the memory
}


def check_limit(name: str, size: int, origin: str) -> None:
    """Raise `ValueError`, naming the input `origin`, if `size` exceeds `LIMITS[name]`."""
    if size > LIMITS[name]:
        raise ValueError(f"{origin} is past the limit of {LIMITS[name]:,} {name}: it has {size:,}")


def get_extension(path: Path) -> str:
    """Get the lower-case extension that names the format: ".csv" for `edges.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path, encoding: str, limit: str = "bytes", option: str = "`{}`") -> str:
    """Read a file, which may be gzipped, if it is within `LIMITS[limit]` and `LIMITS["lines"]`."""
    check_limit(limit, path.stat().st_size, str(path))
    if path.stat().st_size > 20_000_000:
        log.info(f"{path}: reading...")
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rb") as file:
            content = file.read(LIMITS[limit] + 1)
        check_limit(limit, len(content), f"the decompressed start of {path}")
        check_limit("lines", content.count(b"\n") or content.count(b"\r"), str(path))
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        remedy = f"give {option.format('encoding=...')}, such as cp1252 or utf-16"
        raise ValueError(f"{path} is not {encoding} text: {remedy}, or save it as UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, LookupError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Raise `ValueError` if `path` cannot be written, or is one of the `inputs`."""
    if path.suffix.lower() not in WRITERS:
        raise ValueError(f"the output {path} must end in one of {', '.join(WRITERS)}")
    if path.is_dir():
        raise ValueError(f"the output {path} is a directory")
    # Resolved first, because `new/../edges.csv` does not exist until `new` has been created.
    path = path.resolve()
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise ValueError(f"the output {path} is also an input, and would overwrite it")
    directory = next(parent for parent in path.parents if parent.exists())
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise ValueError(f"cannot write the output: {directory} is not a writable directory")


def write_output(table: pd.DataFrame, path: Path) -> None:
    """Write `table` atomically to `path`, in the format that its extension names."""
    with atomic_write(path) as temporary_path:
        WRITERS[path.suffix.lower()](table, temporary_path)
    log.info(f"{path}: wrote {len(table):,} rows")


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    table = table.reset_index()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        text = table[column].astype(str)
        is_formula = text.str.match(FORMULA_PATTERN) & ~text.str.fullmatch(NUMBER_PATTERN)
        table[column] = text.mask(is_formula, "'" + text)
        if is_formula.any():
            log.warning(
                f"escaped {column} cells that a spreadsheet would evaluate ({is_formula.sum():,}) "
                f"with a leading ', such as {text[is_formula].iloc[0]!r}; .parquet and .npz keep "
                "them unchanged"
            )
    with path.open("w", encoding="utf-8", newline="") as file:
        for start in trange(0, len(table), CHUNK_ROWS, desc="writing", delay=2, disable=None):
            table[start : start + CHUNK_ROWS].to_csv(file, header=start == 0, index=False)


def _write_npz(table: pd.DataFrame, path: Path) -> None:
    """Store text as text, not as objects, so that `np.load` needs no `allow_pickle`."""
    columns = dict(table.items()) if "label" in table else {"vectors": table}
    text = {"node": table.index, **({"label": columns.pop("label")} if "label" in table else {})}
    with path.open("wb") as file:
        np.savez(file, **{name: values.to_numpy() for name, values in columns.items()})
    # numpy pads every string to the longest one, so these arrays are compressed, in chunks.
    with ZipFile(path, "a", ZIP_DEFLATED, compresslevel=4) as archive:
        for name, values in text.items():
            strings = [str(value) for value in values.tolist()]
            width = max(1, *map(len, strings))
            header = {"descr": f"<U{width}", "fortran_order": False, "shape": (len(strings),)}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for start in range(0, len(strings), step := CHUNK_CHARACTERS // width + 1):
                    member.write(np.array(strings[start : start + step], f"<U{width}").tobytes())


WRITERS = {".csv": _write_csv, ".npz": _write_npz, ".parquet": pd.DataFrame.to_parquet}
