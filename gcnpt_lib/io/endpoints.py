"""The edges in a table, with checks that its two columns really hold the endpoints."""

import logging
import re
from itertools import combinations

import numpy as np
import pandas as pd

from gcnpt_lib.io import columns
from gcnpt_lib.io.columns import Roles, Table, has_word, is_named
from gcnpt_lib.io.values import (
    MISSING_PATTERN,
    NUMBER_PATTERN,
    check_rounding,
    check_spelling,
    convert_to_text,
    create_index,
    describe_values,
    find_confusable_values,
    format_sample_values,
)

log = logging.getLogger(__name__)

OPTIONS = "--source and --target (in Python, `Graph.read(source=..., target=...)`)"
WEIGHT_PATTERN = r".*weight(int|long|float|double)?|w|count|freq|frequency|strength"
TIMESTAMP_PATTERN = r"1\d{9}(\d{3})?"  # Unix time, in seconds or milliseconds
ZERO_PATTERN = r"-?0+([.,]0*)?([eE].*)?|(?i:false)"
# What a wrong separator leaves in an id: `2;`, `(1`, `2)`, `1 2 4`, or `ann bo 0` before `,5`.
FRAGMENT_PATTERN = r".*[;,|]|[(\[{][^)\]}]*|[^(\[{]*[)\]}]|\d+([\s;,|]+\d+)+|\S+\s\S+\s\d+"


def read_endpoints(
    table: Table, roles: Roles, weight: str | None, bipartite: bool | None, check_separator: bool
) -> tuple[np.ndarray, pd.Index, np.ndarray | None]:
    """Return the [2, rows] node indices of an edge table, the node ids, and any row weights.

    `check_separator` refuses ids that suggest a wrongly inferred separator.
    """
    used, origin = select_endpoints(table, roles), table.origin
    ends = [table.get_column(i, role) for i, role in zip(used, roles, strict=True)]
    if ends[0].dtype != ends[1].dtype:  # their common type could round large integers
        ends = [column.astype(object) for column in ends]
    codes, values = pd.concat(ends).factorize()
    edge_index, ids = codes.reshape(2, -1), create_index(values.to_numpy().tolist())
    text = convert_to_text(ids)
    in_column = np.stack([np.bincount(row, minlength=len(ids)) > 0 for row in edge_index])
    is_shared = in_column.all(axis=0)

    if check_separator:
        _check_fragments(text, is_shared, origin)
    check_spelling(text, origin)
    for mask in in_column:
        check_rounding(text[mask], origin)
    names = [table.names[i] for i in used] if table.has_header else list(roles)
    if bipartite is None and is_shared.any() and not (bipartite := table.is_bipartite):
        _check_one_node_set(table, names, text, edge_index, in_column)
    _report_unusual_ids(text, origin)
    if bipartite and is_shared.any():
        prefixes = names if names[0] != names[1] else list(roles)
        sides = [f"{name}:" + text[mask] for name, mask in zip(prefixes, in_column, strict=True)]
        edge_index = np.take_along_axis((in_column.cumsum() - 1).reshape(2, -1), edge_index, axis=1)
        ids = create_index([*sides[0], *sides[1]])
        log.info(f"{origin}: bipartite, with ids such as {sides[0][0]!r} and {sides[1][0]!r}")
    table.report_unused_columns(used)
    pair_count = min(len(ids) * (len(ids) - 1) // 2, int(in_column.sum(axis=1).prod()))
    return edge_index, ids, _read_weights(table, used, weight, len(table.frame) >= pair_count > 5)


def select_endpoints(table: Table, roles: Roles, options: str = OPTIONS) -> list[int]:
    """Select the columns that the user names, else the standard pair, else the first two."""
    names = table.names
    if len(names) < 2:
        raise ValueError(f"{table.origin} needs two columns, but has only one")
    leading = range(min(table.index_width, len(names) - 2), len(names))
    standard = columns.find_endpoint_names(names)
    given = [None if name is None else table.find_column(name) for name in roles.values()]
    default = (i for i in [*standard, *leading] if i not in given)
    used = [next(default) if index is None else index for index in given]
    if used[0] == used[1] or (None in given and len(standard) > 2):
        raise table.create_error("and several could be the endpoints", options)
    if None in given and (cause := _find_objection(table, used, used == standard)):
        raise table.create_error(f"and {cause}", options)
    return used


def _find_objection(table: Table, used: list[int], has_names: bool) -> str:
    """Say why the default endpoints `used` are implausible, or return ""."""
    names, (row_count, width) = table.names, table.frame.shape
    if width == 2:
        return "one is a weight" if any(is_named(name, "weight") for name in names) else ""
    if not has_names and width > 4 and width - row_count in (0, 1):
        return "it could be an adjacency matrix, which is not supported"
    sample = table.frame.iloc[:: row_count // 50_000 + 1]
    indices = sorted({*used, *range(min(width, 20))})
    values = {i: {*sample.iloc[:, i].dropna().astype(str).unique()} - {""} for i in indices}
    kinds = {i: _describe_column(names[i], values[i]) for i in indices}
    integers = {i for i in indices if all(map(str.isdigit, values[i]))}
    keys = {i for i in indices if len(values[i]) == len(sample)}
    excluded = {*used, *(i for i in keys & integers if i < table.index_width)}
    rivals = [i for i in indices if i not in excluded and len(values[i]) > 1 and not kinds[i]]

    # 1. An endpoint holds something other than ids.
    is_standard = all(map(is_named, [names[i] for i in used], columns.STANDARD_NAMES.values()))
    for i in used:
        if kinds[i] == "times" or (kinds[i] and not is_standard):
            return f"{names[i]!r} holds {kinds[i]}"
        if rivals and not has_names and table.is_row_counter(i):
            return f"{names[i]!r} could be a row number"
    if is_standard and max(used) < 2:
        return ""

    # 2. Another pair shares ids. Integers overlap by chance, so they need a wider margin, unless
    # an endpoint is a key. A name such as "year" rules out only a column with few values.
    shared_count, is_large = len(values[used[0]] & values[used[1]]), row_count > 10
    has_key = is_large and keys.intersection(used)
    margin = 2 if has_names or (integers.issuperset(used) and not has_key) else 0.5
    measured = [i for i in indices if kinds[i] == "measurements" and len(values[i]) > 20]
    for i, j in combinations(sorted({*rivals, *measured, *([] if has_names else used)}), 2):
        if {i, j} != {*used} and (count := len(values[i] & values[j])) > margin * shared_count:
            comparison = "more ids than" if count > shared_count else "ids, as does"
            return f"{names[i]!r} and {names[j]!r} share {comparison} the default pair"
    leading = [i for i in rivals if i < min(used)]
    if has_names and len(leading) > 1 and (not is_standard or _is_interval(sample.iloc[:, used])):
        return "the leading ones could be the endpoints too"
    if not has_names and not integers.issuperset(leading):
        return "the unnamed first one holds text, not row numbers"

    # 3. The pair shares no id, so it is two kinds of node, or a node and a property. A property
    # has fewer values than the real endpoint, or one value for each node.
    smaller, larger = sorted(used, key=lambda i: len(values[i]))
    rivals = [i for i in leading if i not in keys] if has_names else rivals
    if shared_count or not rivals:
        return ""
    margins = {i: 1 if is_large and i not in integers else 5 for i in rivals}
    has_fewer = any(len(values[i]) > margins[i] * len(values[smaller]) for i in rivals)
    pair_count = len(sample.iloc[:, used].astype(str).drop_duplicates())
    is_property = has_fewer or (is_large and not has_names and pair_count == len(values[larger]))
    return f"{names[smaller]!r} could be an edge type or a property" if is_property else ""


def _is_interval(pair: pd.DataFrame) -> bool:
    """Whether two columns could be the bounds of a range, such as years from and to."""
    start, end = (pd.to_numeric(cells.astype(object), errors="coerce") for _, cells in pair.items())
    return is_named(str(start.name), "from|start") and bool((start <= end).all())


def _describe_column(name: str, values: set[str]) -> str:
    """Return "times", "decimals" or "measurements" if a column holds these, and not ids."""
    has_measured_name = has_word(name, columns.MEASUREMENT_WORDS) and not has_word(name, "id")
    is_measured = has_measured_name or all(re.fullmatch(TIMESTAMP_PATTERN, v) for v in values)
    return describe_values(values) or ("measurements" if is_measured else "")


def _check_fragments(text: pd.Index, is_shared: np.ndarray, origin: str) -> None:
    """Refuse ids that hold another separator, unless such ids occur in both columns."""
    indices = np.flatnonzero(text.str.contains(r"[\s;,|()\[\]{}]"))
    is_fragment = np.array(text[indices].str.fullmatch(FRAGMENT_PATTERN), bool)
    for i, value in enumerate(text[indices[:1000]]):  # a list of other ids
        parts = re.split(r"[\s;,|]+", value)
        is_fragment[i] |= len(parts) > 1 and all(part in text for part in parts)
    fragments = indices[is_fragment]
    if len(fragments) and not is_shared[fragments].any():
        are_numbers = text.delete(fragments).str.fullmatch(NUMBER_PATTERN).all()
        if are_numbers or len(fragments) >= len(text) / 5:
            raise ValueError(
                f"{origin}: the ids {format_sample_values(text[fragments])} hold a separator or a "
                "bracket; give `Graph.read(separator=...)`, write one pair of plain ids on each "
                "line, or name an adjacency list .adjlist"
            )


def _check_one_node_set(
    table: Table, names: list[str], text: pd.Index, edge_index: np.ndarray, in_column: np.ndarray
) -> None:
    """Refuse integer ids that the two columns may assign independently, as to users and items."""
    if not text.str.fullmatch(r"[0-9]{1,18}").all():
        return
    numbers = text.astype("int64").to_numpy()
    (u, v), is_shared = numbers[edge_index], in_column.all(axis=0)
    has_loop, is_ordered = (u == v).any(), (u <= v).all() or (u >= v).all()
    if table.has_header:
        # `from_user` and `to_item` name two kinds of node; `user` and `friend` name one.
        pattern = f"{columns.RELATION_WORDS}|id|node|."
        stems = [{w for w in columns.split_words(n) if not re.fullmatch(pattern, w)} for n in names]
        is_relation = not all(stems) and any(has_word(n, columns.RELATION_WORDS) for n in names)
        # Independent numberings would give pairs such as (7, 7), and pairs in either order.
        counts = [np.bincount(row, minlength=len(text)) for row in edge_index]
        is_dependent = counts[0] @ counts[1] / len(u) > 7  # the expected number of such pairs
        is_dependent |= is_ordered and is_shared.sum() > max(10, len(text) / 4)
        is_ambiguous = stems[0] != stems[1] and not is_relation and (has_loop or not is_dependent)
    else:  # two ranges that start together and differ in length
        sides = [numbers[mask] for mask in in_column]
        are_ranges = all(side.max() - numbers.min() + 1 == len(side) for side in sides)
        is_ambiguous = are_ranges and len(sides[0]) != len(sides[1]) and has_loop and not is_ordered
    if is_ambiguous:
        raise ValueError(
            f"{table.origin}: {names[0]!r} and {names[1]!r} both hold the id "
            f"{text[is_shared][0]}; give `bipartite=True` if they number different things, "
            "or `bipartite=False` if it is one node"
        )


def _read_weights(
    table: Table, used: list[int], weight: str | None, lists_every_pair: bool
) -> np.ndarray | None:
    """Mark the rows whose weight is not zero, because the others are not edges."""
    others = {i: name for i, name in enumerate(table.names) if i not in used and weight != ""}
    if others and str(table.frame.iloc[0, -1]) in ("{}", "{0}"):  # networkx's attributes
        return (table.frame.iloc[:, -1] != "{0}").to_numpy(bool, na_value=True)
    named = [i for i, name in others.items() if is_named(name, WEIGHT_PATTERN)]
    named = [table.find_column(weight)] if weight else named
    unnamed = [i for i in others if i >= table.index_width and lists_every_pair]
    for i in named or unnamed[:1]:
        codes, values = table.frame.iloc[:, i].factorize(use_na_sentinel=False)
        is_zero = np.array(values.astype(str).str.fullmatch(ZERO_PATTERN), bool)
        if named:
            return ~is_zero[codes]
        if is_zero.any():
            raise ValueError(
                f"{table.origin} lists every pair of nodes, and column {others[i]!r} has zeros; "
                f"give `Graph.read(weight={others[i]!r})` if zero means no edge, or else "
                "`Graph.read(weight='')`"
            )
    return None


def _report_unusual_ids(text: pd.Index, origin: str) -> None:
    """Warn of ids that are more likely an error than a node. They are never changed."""
    if pair := find_confusable_values(text):
        log.warning(f"{origin}: the ids {pair} look alike, and are kept as separate nodes")
    words = text[~text.str.fullmatch(r"-?[0-9]+")]
    if len(markers := words[words.str.fullmatch(MISSING_PATTERN)]):
        sample = format_sample_values(markers)
        log.warning(f"{origin}: kept as an id, but may mark a missing endpoint: {sample}")
    if len(markers) < len(words) < len(text) / 2:  # such as a row of totals
        log.warning(f"{origin}: most ids are integers, but not {format_sample_values(words)}")
