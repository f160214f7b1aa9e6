"""The values in cells: ids and class names, which are never changed, and numbers and dates."""

import re
import warnings
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

NUMBER_PATTERN = r"[+-]?[0-9]+(\.[0-9]+)?"
FORMULA_PATTERN = r"'*[=+\-@\t\r]"  # a spreadsheet evaluates a cell that starts like this
MISSING_PATTERN = r"(?i:#?n/?a|<na>|nan|null|\\N|none|unknown|unlabell?ed|\?|-)"
TIME_PATTERN = r"(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})([ T].*)?|\d\d?:\d\d(:\d\d)?"
UNIT_PATTERN = r"[$€£¥₹] ?|^[A-Z]{3} | ?[^\d.,]{1,8}$"  # a currency, or a suffix such as % or kg


def create_index(values: Any) -> pd.Index:
    """Index `values`, keeping a tuple as one value and never rounding an integer to a float."""
    is_mixed = pd.api.types.infer_dtype(values) == "mixed-integer-float"
    return pd.Index(values, object if is_mixed else None, name="node", tupleize_cols=False)


def convert_to_text(values: pd.Index) -> pd.Index:
    """Apply `str` to each value."""
    return values if values.inferred_type == "string" else pd.Index([*map(str, values)], dtype=str)


def convert_scalar(value: Any) -> Any:
    """Convert an array or tensor to Python values, because a tensor is hashed by identity."""
    return value.tolist() if hasattr(value, "tolist") else value


def format_sample_values(values: Iterable[Any], max_count: int = 3) -> str:
    """Quote the first `max_count` of `values` for a message."""
    sample = [f"{convert_scalar(value)!r:.60}" for value in islice(values, max_count + 1)]
    return ", ".join(sample[:max_count]) + (", ..." if len(sample) > max_count else "")


def argsort_ids(ids: pd.Index) -> np.ndarray:
    """Compute the indices that sort ids of any types: 2 before 10, and both before "a"."""
    if ids.dtype.kind in "iuf" or ids.empty:
        return ids.argsort()
    text = pd.Series(convert_to_text(ids))
    return text.mask(text.str.isdigit(), text.str.rjust(20, "0") + text).argsort().to_numpy()


def match_ids(values: pd.Index, ids: pd.Index, column_name: str = "") -> np.ndarray:
    """Find the index in `ids` of each of `values`, or -1.

    A value with no exact match is tried as text (7 matches "7"), without the CSV writer's escape,
    and as `column_name:value`, which is how the nodes of a bipartite graph are named.
    """
    indices = ids.get_indexer(values)
    if (indices < 0).any():
        lookup = pd.Series(np.arange(len(ids)), convert_to_text(ids))
        lookup, text = lookup[~lookup.index.duplicated()], convert_to_text(values)
        for spelling in text, unescape_formulas(text), f"{column_name}:" + text:
            indices = np.where(indices < 0, lookup.reindex(spelling, fill_value=-1), indices)
    return indices


def unescape_formulas(text: Any) -> Any:
    """Remove, from an Index or Series of text, the apostrophe that the CSV writer adds."""
    return text.str.replace(f"^'({FORMULA_PATTERN})", r"\1", regex=True)


def check_spelling(text: pd.Index, origin: str) -> None:
    """Refuse two spellings of one integer: "100000" and "1e+05", or among numbers "2" and "2.0"."""
    is_float = text.str.fullmatch(r"-?[0-9]+(\.0+|(\.[0-9]+)?[eE][+-][0-9]+)")
    are_numbers = is_float.any() and text[~is_float].str.fullmatch(NUMBER_PATTERN).all()
    for value in text[is_float]:
        if (
            (are_numbers or "+" in value)
            and (integer := f"{float(value):.17g}") in text
            and integer != value
        ):
            raise ValueError(f"{origin} has both {integer!r} and {value!r}: write integers")


def check_rounding(text: pd.Index, origin: str) -> None:
    """Refuse long ids that a spreadsheet rounded: to 1.23E+17, or with zeros after 15 digits."""
    rounded = text[text.str.fullmatch(r"[0-9]([.,][0-9]+)?[eE]\+(1[1-9]|[2-9][0-9])")]
    long_ids = text[text.str.fullmatch(r"[1-9][0-9]{15,}")]
    if re.fullmatch("0{3,}", "".join(long_ids.str[15:])):
        rounded = long_ids
    if len(rounded):
        cause = f"the ids {format_sample_values(rounded)} were rounded, which merges nodes"
        raise ValueError(f"{origin}: {cause}; export them again as text")


def find_confusable_values(values: pd.Index) -> str:
    """Describe two `values` that differ only as `Ann` and `ann` or `7` and `007`, or return ""."""
    folded = pc.utf8_lower(pc.utf8_normalize(pa.array(convert_to_text(values)), "NFKD"))
    keys = pd.Index(pc.replace_substring_regex(folded, r"^0+|\.0*$|\pC", "").to_pandas())
    if (duplicates := keys[keys.duplicated()]).empty:
        return ""
    first, second = values[keys == duplicates[0]].tolist()[:2]
    remainder = f" (and {len(duplicates) - 1:,} more)" if len(duplicates) > 1 else ""
    return f"{first!a} and {second!a}{remainder}"  # !a escapes invisible characters


def describe_values(values: set[str]) -> str:
    """Return "times" or "decimals" if `values` are these, and so are unlike ids and classes."""
    if values and all(re.fullmatch(TIME_PATTERN, value) for value in values):
        return "times"
    are_numbers = all(re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", value) for value in values)
    has_fraction = are_numbers and any(re.fullmatch(r"[+-]?\d*[.,]\d*[1-9]\d*", v) for v in values)
    return "decimals" if has_fraction else ""


def parse_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """Parse Booleans, or numbers with this `decimal` mark and one unit. Other text becomes NaN."""
    text = text.str.normalize("NFKC").str.replace("−", "-")
    if text.str.fullmatch("(?i:true|false)").all():
        return text.str.lower().eq("true").astype(float)
    if text.str.findall(UNIT_PATTERN).str.join("").nunique() == 1:
        text = text.str.replace(UNIT_PATTERN, "", regex=True)
    group = "[ '’,]" if decimal == "." else "[ '’.]"
    integer = rf"\d*|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}"
    is_valid = text.str.fullmatch(rf"[+-]?({integer})([{decimal}]\d*)?([eE][+-]?\d+)?")
    plain = text.str.replace(group, "", regex=True).str.replace(",", ".")
    return pd.to_numeric(plain.where(is_valid), errors="coerce").astype(float)


def parse_dates(text: pd.Series, is_day_first: bool) -> pd.Series:
    """Parse ISO dates, or dates like the first, as seconds from 1970. Other text becomes NaN."""
    with warnings.catch_warnings(action="ignore"):  # pandas warns if it overrules `dayfirst`
        is_iso = re.match(r"\d{4}[-/]\d\d?([-/]|$)", first := text.iloc[0])
        layout = "ISO8601" if is_iso else guess_datetime_format(first, is_day_first) or ""
    layout = layout if is_iso or ("%d" in layout and "%Y" in layout) else "%Y-%m-%d"
    dates = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
