"""Users' files: graphs, labels and features in, results out. `book/your-files.md` has the rules.

Nothing here imports torch before it builds a `Graph`, so invalid input is refused quickly.
Messages write an option as a Python keyword in backticks, which `cli.py` translates to a flag.
"""

from gcnpt_lib.io.feature_columns import encode_table, find_categories
from gcnpt_lib.io.features import TableOptions, read_features
from gcnpt_lib.io.files import LIMITS, check_limit, check_output, write_output
from gcnpt_lib.io.graphs import EdgeList, read_edge_list
from gcnpt_lib.io.labels import read_labels

__all__ = [
    "LIMITS",
    "EdgeList",
    "TableOptions",
    "check_limit",
    "check_output",
    "encode_table",
    "find_categories",
    "read_edge_list",
    "read_features",
    "read_labels",
    "write_output",
]
