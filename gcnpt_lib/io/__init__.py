"""Users' files: graphs, labels and features in, results out.

Nothing here imports torch before it builds a `Graph`, so invalid input is refused quickly.
"""

from gcnpt_lib.io.features import encode_table, find_categories, read_features, resolve_features
from gcnpt_lib.io.graphs import EdgeList, read_edge_list, read_graph
from gcnpt_lib.io.labels import read_labels
from gcnpt_lib.io.limits import LIMITS, check_limit
from gcnpt_lib.io.writers import check_output, write_output

__all__ = [
    "LIMITS",
    "EdgeList",
    "check_limit",
    "check_output",
    "encode_table",
    "find_categories",
    "read_edge_list",
    "read_features",
    "read_graph",
    "read_labels",
    "resolve_features",
    "write_output",
]
