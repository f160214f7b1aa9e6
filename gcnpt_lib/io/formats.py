"""File formats that a library parses, adapted to what other programs write."""

import csv
import io
import json
import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pyarrow as pa
import scipy  # loads its submodules on first use

from gcnpt_lib.io.files import check_limit, get_extension, read_text

log = logging.getLogger(__name__)

SUPPORTED = "save the table as delimited text, .xlsx, .parquet or JSON Lines (.jsonl)"
UNSUPPORTED_PATTERN = (
    r"\.(json|xml|html?|ya?ml|dot|gv|pdf|docx?|numbers|zip|tar|tgz|7z|bz2|xz|zst|feather|arrow|orc|"
    r"avro|pkl|g?pickle|pth?|np[yz]|h5(ad)?|hdf5|mat|rds|rdata|sav|dta|sqlite3?|db|mtx)"
)


def check_supported(path: Path, kind: str) -> None:
    """Raise `ValueError` if the extension of `path` names a format that is not a text table."""
    if (extension := get_extension(path)) in PARSERS or re.fullmatch(
        UNSUPPORTED_PATTERN, extension
    ):
        cause = f"the format {extension[1:].upper()} is not supported for {kind}"
        raise ValueError(f"{path}: {cause}; {SUPPORTED}")


def read_parquet(path: Path, encoding: str) -> pd.DataFrame:
    """Read a Parquet file, or a directory of parts."""
    from pyarrow.dataset import dataset

    try:
        parts = dataset(path, format="parquet", partitioning="hive" if path.is_dir() else None)
        check_limit("lines", parts.count_rows(), str(path))
        return parts.to_table().to_pandas(integer_object_nulls=True)
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not valid Parquet: {error}") from None


def read_workbook(path: Path, encoding: str) -> str:
    """Convert the first sheet to CSV text, so that titles and headers follow the same rules."""
    from python_calamine import CalamineError, load_workbook

    check_limit("bytes for this format", path.stat().st_size, str(path))
    try:
        workbook = load_workbook(path)
        sheet = workbook.get_sheet_by_index(0, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"{path} is not a valid workbook: {error}") from None
    if len(names := workbook.sheet_names) > 1:
        log.warning(f"{path}: read the sheet {names[0]!r}, and not {', '.join(names[1:])}")
    # A workbook stores every number as a float, of which 15 digits are exact.
    return _format_csv([f"{c:.15g}" if isinstance(c, float) else c for c in row] for row in rows)


def read_json_lines(path: Path, encoding: str) -> pd.DataFrame | str:
    """Read objects as a DataFrame, and arrays as CSV text, because these may have a header."""
    # Numbers stay text, because pandas and pyarrow round large integers to floats.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    records: dict[int, Any] = {}
    lines = read_text(path, encoding, "bytes for this format").split("\n")
    for number, line in enumerate(lines, 1):
        try:
            records |= {number: decoder.decode(line)} if line.strip() else {}
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}, line {number} is not valid JSON: {error}") from None
    if all(isinstance(record, dict) for record in records.values()):
        return pd.DataFrame([*records.values()], dtype=object)
    for number, record in records.items():
        if not isinstance(record, list) or any(isinstance(cell, list | dict) for cell in record):
            raise ValueError(f"{path}, line {number}: expected only objects, or only flat arrays")
    return _format_csv(records.get(number + 1, []) for number in range(len(lines)))


def _format_csv(rows: Iterable[list[Any]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue()


def read_matrix_market(path: Path, encoding: str) -> Any:
    """Read a sparse matrix."""
    content = read_text(path, encoding).strip().encode() + b"\n"
    try:
        row_count, column_count, entry_count, *_ = scipy.io.mminfo(io.BytesIO(content))
        # The reader allocates what the header declares.
        check_limit("nodes", max(row_count, column_count), "its header")
        check_limit("lines", entry_count, "its header")
        return scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"cannot read {path} as Matrix Market: {error}") from None


def read_network(path: Path, encoding: str) -> nx.Graph:
    """Parse a file whose extension is in `PARSERS`. Raises `ValueError` if it is malformed."""
    extension, text = get_extension(path), read_text(path, encoding, "bytes for this format")
    try:
        return PARSERS[extension](text)
    except MemoryError:
        raise
    except Exception as error:  # networkx does not validate, so a malformed file raises anything
        raise ValueError(f"{path} is not valid {extension[1:].upper()}: {error}") from None


def _parse_graphml(text: str) -> nx.Graph:
    root = ElementTree.fromstring(text)
    if len(root.findall("{*}graph")) > 1:
        raise ValueError("it holds several graphs; save each in its own file")
    declared = {key.get("id") for key in root.iterfind("{*}key")}
    for name in {data.get("key", "") for data in root.iterfind(".//{*}data")} - declared:
        attributes = {"id": name, "attr.name": name, "attr.type": "string"}  # Neo4j omits these
        ElementTree.SubElement(root, root.tag.removesuffix("graphml") + "key", attributes)
    for node in root.iterfind(".//{*}node"):
        if node.find("{*}graph") is not None:  # networkx reads the subgraph only of an open group
            node.set("yfiles.foldertype", "group")
    return nx.parse_graphml(ElementTree.tostring(root, "unicode"))


def _parse_gml(text: str) -> nx.Graph:
    body, _, end = text.rpartition("]")  # without this flag, networkx refuses a repeated edge
    graph = nx.parse_gml(f"{body}\nmultigraph 1 ]{end}", label="id")
    nx.set_node_attributes(graph, {node: node for node in graph}, "id")
    # GML numbers its nodes, and stores their names, if they have any, as `label`.
    names = {node: str(name) for node, name in nx.get_node_attributes(graph, "label").items()}
    return nx.relabel_nodes(graph, names if len(set(names.values())) == len(graph) else str)


def _parse_pajek(text: str) -> nx.Graph:
    text = re.sub(r"(?m)^[ \t]*(%.*)?\n", "", text + "\n")
    header = re.search(r"(?im)^\*vertices\s+(\d+).*\n", text)
    if header is None or re.search(r"(?im)^\*\w+list", text):  # networkx would misread the lists
        raise ValueError("expected a *Vertices section, then *Edges, *Arcs or *Matrix")
    if len(header[0].split()) > 2 and re.search(r"(?im)^\*matrix", text):
        raise ValueError("a two-mode *Matrix is not supported; save it with *Edges")
    node_count, body = int(header[1]), text[header.end() :]
    check_limit("nodes", node_count, "*Vertices")
    if body.startswith("*"):  # the vertices have no names
        body = "".join(f"{i} {i}\n" for i in range(1, node_count + 1)) + body
    graph = nx.parse_pajek(f"*vertices {node_count}\n{body}")
    if not len(graph) == len(nx.get_node_attributes(graph, "id")) == node_count:
        raise ValueError(f"expected {node_count:,} vertices with distinct names, and no others")
    return graph


def _parse_adjacency_list(text: str) -> nx.Graph:
    # networkx's own header starts with `#command`; elsewhere `#tag` and `C#` are ids.
    text = re.sub(r"(?m)\A#.*\n(?=# )|(^|[ \t])#([ \t].*)?$", "", text)
    if match := re.search(r"(?m)^.*([,;{]|:\s).*", text):
        raise ValueError(f"expected ids separated by spaces, got {match[0]!r:.60}")
    return nx.parse_adjlist(filter(str.strip, text.split("\n")), comments="\0")


def _parse_sif(text: str) -> nx.Graph:
    """Parse lines of `source interaction target...`, split at tabs if the file has any."""
    graph, separator = nx.Graph(), "\t" if "\t" in text else None
    for number, line in enumerate(text.split("\n"), start=1):
        cells = [cell.strip() for cell in line.strip().split(separator)]
        if len(cells) == 2 or "" in cells[1:]:
            raise ValueError(f"line {number}: expected a source, an interaction and targets")
        if any(cells):
            nx.add_star(graph, [cells[0], *cells[2:]])
    return graph


GEPHI_NAMESPACE = "www.gexf.net/1.3", "gexf.net/1.3"  # as Gephi 0.9 writes it, and the standard
PARSERS: dict[str, Callable[[str], nx.Graph]] = {
    ".adjlist": _parse_adjacency_list,
    ".gexf": lambda text: nx.read_gexf(io.StringIO(text.replace(*GEPHI_NAMESPACE))),
    ".gml": _parse_gml,
    ".graphml": _parse_graphml,
    ".net": _parse_pajek,
    ".paj": _parse_pajek,
    ".sif": _parse_sif,
}
TABLE_READERS: dict[str, Callable[[Path, str], pd.DataFrame | str]] = {
    ".parquet": read_parquet,
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
}
