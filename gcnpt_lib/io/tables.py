"""Tables from delimited text, workbooks, Parquet, JSON Lines or a DataFrame.

In delimited text `csv.Sniffer` finds the separator and pyarrow parses. Every cell stays text, so
`007`, `NA` and `C#` are preserved.
"""

import csv
import io
import logging
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gcnpt_lib.io import columns, formats
from gcnpt_lib.io.columns import Roles, Table
from gcnpt_lib.io.files import get_extension, read_text
from gcnpt_lib.io.values import (
    MISSING_PATTERN,
    NUMBER_PATTERN,
    convert_to_text,
    format_sample_values,
)

log = logging.getLogger(__name__)

SEPARATORS = "\t;,| "  # in order of precedence: `1;2;0,5` has a decimal comma
# Empty rows, comments, code fences, Excel's `sep=;`, and the rules and row counts of SQL clients.
# A comment has a space: `#tag` is an id.
IGNORED_LINE_PATTERN = (
    r"(?m)^([ \t,;|]+|[#%]+([ \t].*)?|```\w*|sep=.|[ \t,;|:+]*--[- \t,;|:+]*|\(\d+ rows?[a-z ]*\))$"
)
QUOTED_CELL_PATTERN = rf'(?m)(?<![^{SEPARATORS}\n])"(?:[^"]|"")*+"(?=[{SEPARATORS}]|$)'
SAMPLE_SIZE = 100  # lines from which the layout is inferred
HEADER_WORDS = f"{columns.KEY_WORDS}|{columns.RELATION_WORDS}|weight|label|class"
CELL_PATTERN = rf"0.*||{MISSING_PATTERN}"  # the types of a number and of a missing value
HEADER_OPTIONS = {
    "edges": "`Graph.read(header={})`",
    "labels": "`header={}`",
    "features": "`features_header={}`",
}


def read_table(
    data: str | PathLike | pd.DataFrame,
    kind: str,
    roles: Roles,
    ids: pd.Index | None = None,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
) -> Table:
    """Read a table of the `kind` "edges", "labels" or "features", with all its columns.

    The names of `roles` identify a header. `ids` are the graph's, if the table is keyed by node.
    """
    origin, is_file = kind, not isinstance(data, pd.DataFrame)
    if not isinstance(data, pd.DataFrame):
        origin, path = str(data), Path(data)
        if path.is_dir() or get_extension(path) in formats.TABLE_READERS:
            reader = formats.TABLE_READERS.get(get_extension(path), formats.read_parquet)
            data, separator = reader(path, encoding), ","
        else:
            formats.check_supported(path, kind)
            option = "`Graph.read({})`" if kind == "edges" else "`{}`"
            data = read_text(path, encoding, option=option)
    if isinstance(data, str):
        table, titles = _parse_text(data, origin, roles, ids, separator)
        return _apply_header(table, titles, kind, roles, ids, header)
    if (frame := data).empty:
        raise ValueError(f"{origin} is empty")
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    if all(name not in (None, *frame) for name in frame.index.names):
        frame, has_header = frame.reset_index(), True
    elif ids is not None and (has_header or frame.shape[1] == 1 or kind == "features"):
        index = frame.index.to_flat_index().to_frame(index=False, name="")
        frame, has_header = pd.concat([index, frame.reset_index(drop=True)], axis=1), True
    return Table(frame.reset_index(drop=True), origin, has_header, is_file)


def _parse_text(
    content: str, origin: str, roles: Roles, ids: pd.Index | None, separator: str | None
) -> tuple[Table, dict[int, str]]:
    """Parse delimited text. Returns the table, with any header as a row, and the titles above."""
    if separator is not None and len(separator.encode()) != 1:
        raise ValueError(f"separator must be one ASCII character, got {separator!r}")
    if re.match(r'\s*(\[\s*[\[{]|\{\s*"|<\?xml|<!(?i:doctype))', content):
        raise ValueError(f"{origin} is JSON or XML, which is not supported: {formats.SUPPORTED}")
    content = content.rstrip("\n") + "\n"
    # pyarrow's regular expressions are much faster than `re`. Lines keep their numbers.
    if '"' in content and _contains(content, r'(?m)^[^"\n]*("[^"\n]*"[^"\n]*)*"[^"\n]*$'):
        content = re.sub(QUOTED_CELL_PATTERN, lambda cell: cell[0].replace("\n", "\v"), content)
        content = re.sub(r"(?m)^.*\v.*", lambda row: row[0] + "\n" * row[0].count("\v"), content)
    has_marker = "#" in content or "%" in content
    if comments := re.findall(r"\n([#%]+[ \t].*)", "\n" + content) if has_marker else []:
        log.info(f"{origin}: skipped lines that start with '# ' or '% ' ({len(comments):,})")
    text = pa.scalar(content, pa.large_string())
    text = pc.replace_substring_regex(text, IGNORED_LINE_PATTERN, "")
    if "{" in content:  # of networkx's attribute dictionaries, only a zero weight matters
        text = pc.replace_substring_regex(text, r"(?m) \{(.*, )?'weight': -?0(\.0)?[,}].*$", " {0}")
        text = pc.replace_substring_regex(text, r"(?m) \{'.*\}$", " {}")
    if not (lines := _sample_lines(text)):
        raise ValueError(f"{origin} is empty")
    if separator is None or not any(separator in line for line in lines.values()):
        separator = _infer_separator(lines.values())  # one option serves every input file
    # Padding would count as columns, or hide an opening quote. Inside quotes it is kept.
    padding = rf"^ +| +$|({re.escape(separator)}) +"
    if " " in content and _contains(text, f"(?m){padding}"):
        text = pc.replace_substring_regex(text, rf'(?m)("[^"\n]*")|{padding}', r"\1\2")
    del content
    rows = {n: next(csv.reader([s], delimiter=separator)) for n, s in _sample_lines(text).items()}
    start = _find_first_row(rows, roles, () if ids is None else convert_to_text(ids))
    frame = _parse_rows(origin, text, separator, start, len(rows[start]))
    if separator != " ":
        _check_comments(origin, comments, frame, separator)
    if frame.shape[1] > 2 and "" in rows[start]:  # an empty column would resemble an unnamed index
        frame = frame.loc[:, frame.ne("").any()]
    titles = {n: lines[n] for n in rows if n < start and not lines[n].startswith(("#", "%"))}
    is_bipartite = any(re.match(r"% bip\b", line) for line in comments[:1])  # KONECT
    return Table(frame, origin, False, True, "line", is_bipartite), titles


def _contains(text: Any, pattern: str) -> bool:
    return pc.match_substring_regex(text, pattern).as_py()


def _sample_lines(text: pa.Scalar) -> dict[int, str]:
    """Get the first non-empty lines, by line number."""
    lines = enumerate(io.BytesIO(text.as_buffer()[:1_000_000]), start=1)
    complete = ((n, line[:-1].decode()[:100_000]) for n, line in lines if line[1:].endswith(b"\n"))
    return dict(islice(complete, SAMPLE_SIZE))


def _infer_separator(lines: Collection[str]) -> str:
    sniffer, candidates = csv.Sniffer(), []
    sniffer.preferred = list(SEPARATORS)
    lines = [re.sub(r"\"[^\"]*\"|['\"]", "x", line) for line in lines]  # ignore quoted text
    with suppress(csv.Error):  # not spaces yet, because names contain them
        return sniffer.sniff("\n".join(lines), SEPARATORS.rstrip(" ")).delimiter
    for line in reversed(lines):  # a title or a malformed row breaks the pattern
        with suppress(csv.Error):
            candidates.append(sniffer.sniff(line, SEPARATORS).delimiter)
    return mode(candidates or ",")


def _names_every_role(row: list[str], roles: Roles) -> bool:
    words = [cell for cell in row[:SAMPLE_SIZE] if not cell.strip().isdigit()]
    is_named = all(columns.find_columns(words, role, name) for role, name in roles.items())
    return is_named or ("source" in roles and bool(columns.find_endpoint_names(words)))


def _find_first_row(rows: dict[int, list[str]], roles: Roles, ids: Collection[str]) -> int:
    """Find the line below any title: the one that names every role, or the first full row."""
    width = mode(map(len, rows.values()))
    full = [n for n, row in rows.items() if len(row) == width and (any(row[1:]) or row[0] in ids)]
    for n, row in islice(rows.items(), 10):
        if len(row) > 1 and _names_every_role(row, roles) and row[0] not in ids:
            is_edge = any({*row} & {*rows[other]} - {""} for other in full if rows[other] != row)
            if not is_edge:  # in a graph of words, `from,to` can be one
                return n
    return [*full, *rows][0]


def _parse_rows(origin: str, text: Any, separator: str, start: int, width: int) -> pd.DataFrame:
    """Parse the rows from line `start` on, into columns named "1", "2", ..."""
    names, errors = [str(i + 1) for i in range(width)], []

    def record_error(row: Any) -> str:
        cause = f"expected {width} cells like line {start}, found {row.actual_columns}"
        errors.append(f"line {row.number}: {cause} in {row.text!r:.60}")
        return "error"

    try:
        table = pa.csv.read_csv(
            pa.BufferReader(text.as_buffer()),
            # Line numbers are only available with a single thread.
            pa.csv.ReadOptions(use_threads=False, skip_rows=start - 1, column_names=names),
            pa.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, invalid_row_handler=record_error
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(f"{origin}, {errors[0] if errors else error}") from None
    # An unclosed quote absorbs rows. "\v" is a line break inside a closed pair of quotes.
    cell = rf"[^{re.escape(separator)}\v]*"
    full_row = rf"\v({cell}{re.escape(separator)}){{{min(width - 1, 999)}}}{cell}(\v|$)"
    has_quotes = _contains(text, '"')
    for cells in table.columns if has_quotes else []:
        if (row := pc.index(pc.match_substring_regex(cells, rf"\n|{full_row}"), True).as_py()) >= 0:
            raise ValueError(f"{origin}, line {start + row}: a quote is not closed")
    restored = (pc.replace_substring(c, "\v", "\n") if has_quotes else c for c in table.columns)
    table = pa.table([pc.utf8_trim_whitespace(cells) for cells in restored], names)
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    frame.index += start
    if (frame := _drop_rows(frame, [""] * width)).empty:
        raise ValueError(f"{origin} is empty")
    return frame


def _drop_rows(frame: pd.DataFrame, row: list[str]) -> pd.DataFrame:
    """Drop every row that equals `row`."""
    is_equal = frame.iloc[:, 0].eq(row[0]).to_numpy(bool, copy=True)
    if not is_equal.any():
        return frame
    is_equal[is_equal] = (frame[is_equal].to_numpy() == row).all(axis=1)
    return frame[~is_equal]


def _check_comments(origin: str, comments: list[str], frame: pd.DataFrame, separator: str) -> None:
    """Refuse a comment that is also a valid row, whose first id starts with "# " or "% "."""
    rows = [r for r in csv.reader(comments, delimiter=separator) if len(r) == frame.shape[1] > 1]
    values = set(frame.iloc[:, :2].to_numpy().flat) - {""} if rows else set()
    for first, second, *_ in rows:
        is_disabled = re.fullmatch(NUMBER_PATTERN, name := first.lstrip("#% ")) or name in values
        if second.strip() in values and not is_disabled:
            cause = f"the line that starts with {first!r:.60} could be a comment or a row"
            raise ValueError(f"{origin}: {cause}; delete it, or put double quotes around that id")


def _apply_header(
    table: Table, titles: dict[int, str], kind: str, roles: Roles, ids: Any, header: bool | None
) -> Table:
    """Make the first row the header, if it is one. Only a header can have titles above it."""
    frame, origin = table.frame, table.origin
    if kind == "features" and [*titles.values()] == [f"{len(frame)} {frame.shape[1] - 1}"]:
        return table  # word2vec's text format starts with its shape
    if header is None:
        header = _infer_header(table, roles, ids, HEADER_OPTIONS[kind])
    if titles and not header:  # the title could be a malformed row
        cause = f"line {min(titles)}: {titles[min(titles)]!r:.60} is not a full row"
        raise ValueError(f"{origin}, {cause}; if it is a title, delete it or start it with '# '")
    if titles:
        log.warning(f"{origin}: skipped above the header: {format_sample_values(titles.values())}")
    if not header:
        return table
    names = frame.iloc[0].tolist()
    has_names = not all(name.isdigit() for name in names)  # numbers do not describe columns
    frame = _drop_rows(frame[1:], names) if has_names else frame[1:]  # joined files repeat it
    if frame.empty:
        raise ValueError(f"{origin} has a header and no rows")
    return replace(table, frame=frame.set_axis(names, axis=1), has_header=has_names)


def _infer_header(table: Table, roles: Roles, ids: pd.Index | None, option: str) -> bool:
    """Decide from its names and types whether the first row is a header, or raise if in doubt."""
    first = table.frame.iloc[0].tolist()
    body, keys = _drop_rows(table.frame[1:], first), slice(len(roles))
    location = f"{table.origin}, line {table.frame.index[0]}: {format_sample_values(first)}"
    options = f"{option.format(True)} or {option.format(False)}"
    question = f"{location} could be a header or a row; give {options}"
    is_named_by_user = any(
        name in first for name in roles.values() if name and not str(name).isdigit()
    )
    if is_named_by_user or (not first[0] and (len(first) > 2 or ids is not None)):
        return True  # pandas and R write an index with no name
    if ids is None and _is_size_line(first, table.frame[1:]):
        raise ValueError(f"{question} (it equals the counts of nodes and edges below it)")

    # A cell's type is its text with "0" for each number, so `n12` and `n7` have the same one.
    sample = zip(first[:20], *body.iloc[:SAMPLE_SIZE, :20].to_numpy(), strict=True)
    typed = ([re.sub(r"-?\d+([.,]\d+)?", "0", cell) for cell in column] for column in sample)
    types = [(top, {*below} - {""}) for top, *below in typed]
    has_row_type = ["0" in top and top in below for top, below in types[keys]]
    has_name_type = any(
        len(below) == 1 and "0" in min(below) and not re.fullmatch(CELL_PATTERN, top)
        for top, below in types
        if top not in below
    )
    text_ids = pd.Index([]) if ids is None else convert_to_text(ids)
    if first == [str(i) for i in range(len(first))]:  # pandas' default column names
        if any(below and "0" not in below for _, below in types):
            return True
        if ids is not None and ("0" not in text_ids or body.iloc[:, 0].eq("0").any()):
            raise ValueError(question)
    if re.match(r"-?\d", first[0]) or has_row_type[0]:
        return False

    is_repeated = body.iloc[:, keys].isin({*first[keys]} - {""}).to_numpy(bool).any()
    is_row = is_repeated or any(has_row_type) or text_ids.isin(first).any()
    is_standard, has_names = _names_every_role(first, roles), _has_header_words(first, body)
    if ids is not None and first[0] not in text_ids:  # unlike the rows, it starts with no node id
        is_header = is_standard or has_names or has_name_type or not is_row
    else:
        is_header = is_standard or (ids is None and (has_name_type or (has_names and not is_row)))
        if is_header == is_row:
            raise ValueError(question)
    if is_header and not is_standard:
        log.warning(
            f"{location} is read as the header; if it is a row, give {option.format(False)}"
        )
    return is_header


def _has_header_words(first: list[str], body: pd.DataFrame) -> bool:
    """Whether `first` has technical words, or numbers two columns as `gene_a` and `gene_b` do."""
    if pair := re.match(r"(?i)(.{3,})(1\n\1[2]|a\n\1b)(\n|$)", "\n".join(first)):
        return not body.iloc[:, 0].str.startswith(pair[1]).any()
    word_count = sum(columns.has_word(cell, HEADER_WORDS) for cell in first)
    return word_count > 1 or any(columns.is_named(cell, "source|sender|target") for cell in first)


def _is_size_line(first: list[str], body: pd.DataFrame) -> bool:
    """Whether `first` is "nodes edges" or "rows columns edges" for the edges in `body`."""
    if first[1:2] != [str(len(body))] and first[1:3] != [first[0], str(len(body))]:
        return False
    nodes = pd.to_numeric(pd.unique(body.iloc[:, :2].to_numpy().ravel()), errors="coerce")
    return first[0].isdecimal() and int(first[0]) in (len(nodes), nodes.max(), nodes.max() + 1)
