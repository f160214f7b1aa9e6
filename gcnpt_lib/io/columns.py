"""A user's table, the standard names of its columns, and the search for its column of node ids."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gcnpt_lib.io.values import create_index, format_sample_values, match_ids

log = logging.getLogger(__name__)

STANDARD_NAMES = {
    "source": r"(source|src|from|sender|start)(node)?(id)?|node1",
    "target": r"(target|dst|dest|destination|to|receiver|recipient|end)(node)?(id)?|node2",
    "node": r"(node|vertex)(id|name)?|id",
    "label": r"(node)?(label|class|category|group|community|target|outcome)",
}
# These words never select or drop a column: they support or contradict what its values suggest.
KEY_WORDS = r"id|name|user|item|node|vertex"
RELATION_WORDS = (
    r"source|src|from|sender|start|origin|target|dst|dest|destination|to|receiver|recipient|end|"
    r"arrival|parent|child|friend|neighbou?r|follow\w+|citing|cited|calle[re]|head|"
    r"tail|left|right|ego|alter|other|manager|winner|loser"
)
MEASUREMENT_WORDS = r"weight|score|rating|rank|count|value|amount|time(stamp)?|date|year|age|grade"
INDEX_PATTERN = r"(?i)Unnamed: \d[.\d]*|\.\.\.1"  # an unnamed column, after pandas or readr read it

Roles = dict[str, str | None]  # role -> the column name that the user gave for it, if any


@dataclass(frozen=True, eq=False)
class Table:
    """Rows from a file or a DataFrame, with what an error message needs to locate them."""

    frame: pd.DataFrame  # the index holds line or row numbers
    origin: str  # the path, or the name of the argument
    has_header: bool
    is_file: bool = False
    unit: str = "row"
    is_bipartite: bool = False  # the file declares it

    @cached_property
    def names(self) -> list[str]:
        """The column names, as text."""
        return [str(name) for name in self.frame.columns]

    @cached_property
    def index_width(self) -> int:
        """The number of leading columns that are an index, as pandas and R write one."""
        for i, name in enumerate(self.names[:-1]):
            is_index = re.fullmatch(INDEX_PATTERN, name) or (i == 0 and is_named(name, "index"))
            has_digits = self.frame.iloc[:100, i].astype(str).str.isdigit().all()
            if not ((is_index and has_digits) or (i == 0 and not name)):
                return i
        return len(self.names) - 1

    def get_column(self, index: int, required_as: str = "") -> pd.Series:
        """Get column `index`, as text if it is from a file. `required_as` forbids empty cells."""
        column = self.frame.iloc[:, index]
        if required_as and (is_empty := column.isna() | column.eq("")).any():
            cause = f"{self.unit} {is_empty.idxmax()}: the {required_as} is missing"
            raise ValueError(f"{self.origin}, {cause}; fill it in or delete the row")
        if column.dtype == object and not column.map(pd.api.types.is_hashable).all():
            if required_as:
                raise ValueError(f"{self.origin}: column {self.names[index]!r} holds nested values")
        elif self.is_file and self.unit != "line":
            return column.convert_dtypes().astype("string").fillna("")  # a float 2.0 becomes "2"
        return column

    def find_column(self, name: object) -> int:
        """Find the index of the one column that the user calls `name`, or raise `ValueError`."""
        if len(indices := find_columns(self.names, "", str(name))) != 1:
            problem = "several columns" if indices else "no column"
            available = format_sample_values(self.names, 10)
            raise ValueError(f"{self.origin} has {problem} {name!r}, only {available}")
        return indices[0]

    def is_row_counter(self, index: int) -> bool:
        """Whether column `index` counts the rows, from 0 or from 1."""
        column = self.frame.iloc[:, index]
        start = int(str(column.iloc[0]) == "1")
        return all(str(value) == str(i) for i, value in enumerate(column, start))

    def report_unused_columns(self, used: Sequence[int]) -> None:
        """Log a warning that names the columns whose index is not in `used`."""
        if unused := [name for i, name in enumerate(self.names) if name and i not in used]:
            log.warning(
                f"{self.origin}: read columns {format_sample_values(self.names[i] for i in used)}; "
                f"weights and other columns are not used: {format_sample_values(unused)}"
            )

    def create_error(self, cause: str, options: str) -> ValueError:
        """Create the error that asks the user to select columns with `options`."""
        columns = format_sample_values(self.names, 10)
        return ValueError(
            f"{self.origin} has the columns {columns}, {cause}: choose with {options}"
        )


def find_columns(names: Sequence[str], role: str, name: str | None = None) -> list[int]:
    """Find the indices of the `names` that equal `name` or, if None, are standard for `role`."""
    pattern = STANDARD_NAMES[role] if name is None else re.sub(r"[\W_]", "", str(name).casefold())
    exact = [i for i, other in enumerate(names) if name is not None and other == str(name)]
    return exact or [i for i, other in enumerate(names) if is_named(other, pattern)]


def find_endpoint_names(names: Sequence[str]) -> list[int]:
    """Find the one pair of standard endpoint names, whole or else as a word. [] if none."""
    for matches in is_named, has_word:
        patterns = STANDARD_NAMES["source"], STANDARD_NAMES["target"]
        sources, targets = ([i for i, n in enumerate(names) if matches(n, p)] for p in patterns)
        if sources and targets and sources != targets:
            return sources + targets
    return []


def is_named(name: str, pattern: str) -> bool:
    """Whether `name` matches `pattern`, in lower case and without spaces and punctuation."""
    return re.fullmatch(pattern, re.sub(r"[\W_]", "", name.casefold())) is not None


def split_words(name: str) -> list[str]:
    """Split `userID`, `user_id` or `User ID 2` into "user" and "id"."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*", name)]


def has_word(name: str, pattern: str) -> bool:
    """Whether any word of `name` matches `pattern`."""
    return any(re.fullmatch(pattern, word) for word in split_words(name))


def select_id_column(
    table: Table, ids: pd.Index, name: str | None, option: str, taken: Sequence[int]
) -> int:
    """Select the column `name`, or else the one outside `taken` that holds the graph's `ids`.

    If none does, this is the one with a standard name or else the first, and the caller reports
    the mismatch. If several do, raises a `ValueError` that names `option`.
    """
    if name is not None:
        return table.find_column(name)
    names = table.names
    free = [i for i in range(len(names)) if i not in taken]
    standard = [i for i in find_columns(names, "node") if i in free]
    default = [*standard, *free, 0][0]
    if (standard == [default] or not table.has_header) and _compute_id_share(table, default, ids):
        if table.has_header and not is_named(names[default], "id"):
            return default
        # It could be a database's own key, beside `user_id`, or a row number.
        if not table.is_row_counter(default):
            free = [i for i in free if i == default or has_word(names[i], "id")]
    shares = {i: share for i in free if (share := _compute_id_share(table, i, ids))}
    found, counters = list(shares), [i for i in shares if table.is_row_counter(i)]
    if found == counters:  # they agree, or differ by one
        return max(reversed(found), key=shares.__getitem__, default=default)
    keys = [i for i in found if has_word(names[i], KEY_WORDS)]
    if len(keys) == 1 and keys[0] not in counters and shares[keys[0]] == max(shares.values()):
        return keys[0]
    if found[0] < table.index_width:
        unmeasured = [i for i in found if not has_word(names[i], MEASUREMENT_WORDS)]
        if 0 not in counters:  # the user set this index
            found = unmeasured
        elif len(table.frame) != len(ids) or (not table.is_file and 1 in unmeasured):
            found.remove(0)  # row numbers match integer ids by accident
    if len(found) > 1:
        rivals = format_sample_values(names[i] for i in found)
        raise table.create_error(f"and each of {rivals} could hold the node ids", f"`{option}=...`")
    return found[0]


def _compute_id_share(table: Table, index: int, ids: pd.Index) -> float:
    """The share of rows or nodes that a column matches. 0 if its values repeat, or match few."""
    column = table.frame.iloc[:, index]
    if (head := column.head(200).astype(str)).nunique(dropna=False) < 0.75 * len(head):
        return 0
    values = create_index(table.get_column(index).astype(str).dropna().unique().tolist())
    share = (match_ids(values, ids, table.names[index]) >= 0).sum() / min(len(column), len(ids))
    is_distinct = len(values) >= 0.75 * len(column)  # allows for repeated rows
    return share if is_distinct and share > (0.9 if column.dtype.kind == "f" else 0.5) else 0
