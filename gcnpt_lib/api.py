"""`embed` and `classify`: the pre-trained models on the user's own graph, by the user's own ids.

The models are imported after the input is read, because importing torch takes seconds and invalid
input should be refused sooner.
"""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gcnpt_lib.io import (
    check_limit,
    encode_table,
    find_categories,
    read_edge_list,
    read_features,
    read_labels,
    resolve_features,
)
from gcnpt_lib.io.ids import argsort_ids, create_index, format_sample_values

if TYPE_CHECKING:
    from gcnpt_lib.completion import Completion
    from gcnpt_lib.encoder import Encoder
    from gcnpt_lib.utils import Device

log = logging.getLogger(__name__)


def embed(
    graph: Any,
    encoder: Encoder | str | Path = "all",
    *,
    layer: int = -1,
    bipartite: bool | None = None,
    id_attribute: str | None = None,
    device: Device = None,
) -> pd.DataFrame:
    """Compute a vector for each node that describes the structure around it.

    Args:
        graph: A `Graph`, or anything that `Graph.read` accepts.
        encoder: An `Encoder`, which runs on its own device, or a name or path for
            `Encoder.pretrained`.
        layer: The layer whose output to return: from 1, or -1 for the last.
        bipartite: As for `Graph.read`.
        id_attribute: As for `Graph.read`.
        device: "cpu", "cuda", or None for the GPU if there is one.

    Returns:
        A [nodes, width] DataFrame indexed by node id, with the columns `d0`, `d1`, ...

    Raises:
        ValueError: The graph is malformed, ambiguous or past a limit, or `encoder`, `layer` or
            `device` is invalid.
    """
    edges = read_edge_list(graph, bipartite=bipartite, id_attribute=id_attribute)

    from gcnpt_lib.embedding import compute_embeddings
    from gcnpt_lib.encoder import Encoder

    if not isinstance(encoder, Encoder):
        encoder = Encoder.pretrained(encoder, device)
    vectors = compute_embeddings(encoder, edges.to_graph(), layer).cpu().numpy()
    return pd.DataFrame(vectors, edges.ids, [f"d{i}" for i in range(vectors.shape[1])], copy=False)


def classify(
    graph: Any,
    labels: Any = None,
    *,
    features: Any = None,
    probabilities: bool = False,
    node: str | None = None,
    label: str | None = None,
    missing: Any = None,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    bipartite: bool | None = None,
    id_attribute: str | None = None,
    label_attribute: str | None = None,
    device: Device = None,
) -> pd.DataFrame:
    """Predict a label for every node from the known labels of a few, with no training run.

    Args:
        graph: A `Graph`, or anything that `Graph.read` accepts.
        labels: The known labels by node id: a dict, Series, DataFrame or path.
        features: A DataFrame or path keyed by node id; a [nodes, features] array, sparse matrix or
            tensor in the graph's node order; or "x" for the features of a PyG `Data`.
        probabilities: Whether to add a column `probability_<class>` for each class.
        node: The column of `labels` that holds node ids.
        label: The column of `labels` that holds labels.
        missing: The label, or a list of labels, that means unknown. With "", a label such as -1 or
            "NA" is a class.
        separator: The delimiter of the label and feature files. Inferred if None.
        header: Whether the label file has a header. Inferred if None.
        encoding: The encoding of the label and feature files.
        bipartite: As for `Graph.read`.
        id_attribute: As for `Graph.read`.
        label_attribute: The node attribute that holds the labels, instead of `labels`.
        device: "cpu", "cuda", or None for the GPU if there is one.

    Returns:
        A DataFrame indexed by node id, with the columns `label`, `confidence`, `known` (the label
        was given) and `reached` (a path leads to a known label). Its `attrs` hold the
        cross-validated `accuracy`, NaN if there are too few labels, and the `majority_accuracy`.

    Raises:
        TypeError: An input has an unsupported type.
        ValueError: An input is malformed, ambiguous or past a limit.
    """
    if (labels is None) == (label_attribute is None):
        raise ValueError("give either labels or --label-attribute")
    edges = read_edge_list(graph, bipartite=bipartite, id_attribute=id_attribute)
    if label_attribute is not None:
        labels, edges = edges.get_attribute(label_attribute), replace(edges, has_explicit_ids=True)
    layout = {"separator": separator, "encoding": encoding}
    known, new_ids = read_labels(labels, edges, node, label, missing, header=header, **layout)
    output_ids = create_index([*edges.ids.tolist(), *new_ids[argsort_ids(new_ids)]])
    check_limit("nodes", len(output_ids), "the graph")
    check_limit("nodes times classes", len(output_ids) * known.nunique(), "the task")

    # Ties and folds depend on the numbering. Nodes are numbered by id and classes by their first
    # node, so that neither the order of the input nor the names of the classes has an effect.
    numbered = replace(edges, ids=output_ids).sort_nodes()
    known = known.iloc[numbered.ids.get_indexer(known.index).argsort()]
    nodes, classes = numbered.ids.get_indexer(known.index), create_index(known.unique().tolist())
    sample = format_sample_values(classes, 10)
    log.info(f"labels: {len(known):,} nodes in {len(classes):,} classes: {sample}")
    if features is None and hasattr(graph, "propagate"):  # a Graph has x only on request
        features = getattr(graph, "x", None)
    if (features := resolve_features(features, graph)) is not None:
        features = read_features(features, edges, numbered.ids, known, **layout)
    if isinstance(features, pd.DataFrame):
        features = encode_table(features, find_categories(features))

    from gcnpt_lib.completion import complete_labels

    targets = classes.get_indexer(known)
    result = complete_labels(
        numbered.to_graph(), nodes, targets, len(classes), device=device, features=features
    )
    confidence, predicted = result.probabilities.max(dim=1)
    columns = {
        "label": classes[predicted.numpy()],
        "confidence": confidence.numpy(),
        "known": np.isin(np.arange(len(output_ids)), nodes),
        "reached": result.reached.numpy(),
    }
    for i in argsort_ids(classes) if probabilities else []:
        columns[f"probability_{classes[i]}"] = result.probabilities[:, i].numpy()
    predictions = pd.DataFrame(columns, numbered.ids).reindex(output_ids)
    predictions.attrs = {"accuracy": result.accuracy, "majority_accuracy": result.majority_accuracy}
    _log_summary(result)
    return predictions


def _log_summary(result: Completion) -> None:
    if math.isnan(result.accuracy):
        log.warning("cross-validated accuracy is unavailable: it needs more labels in each class")
    else:
        accuracy, majority = f"{result.accuracy:.1%}", f"{result.majority_accuracy:.1%}"
        log.info(f"cross-validated accuracy {accuracy}; the majority class scores {majority}")
        if not result.is_above_majority:
            log.warning(
                f"the accuracy of {accuracy} is not clearly above the majority class's {majority}: "
                "the predictions may be no better, or there are too few labels to tell"
            )
    if unreached_count := int((~result.reached).sum()):
        log.warning(f"nodes with no path to a known label ({unreached_count:,}) have reached=False")
