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
)
from gcnpt_lib.io.values import argsort_ids, convert_scalar, create_index, format_sample_values

if TYPE_CHECKING:
    from gcnpt_lib.completion import Completion
    from gcnpt_lib.encoder import Encoder
    from gcnpt_lib.utils import Device

log = logging.getLogger(__name__)


def embed(
    graph: Any,
    encoder: Encoder | str | Path = "all",
    *,
    features: Any = None,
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
        features: As for `classify`, if the encoder has `num_features > 0`. The default is the `x`
            of a `Graph` or PyG `Data`.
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
    from gcnpt_lib.features import attach_features
    from gcnpt_lib.utils.conversion import is_pyg_data

    if not isinstance(encoder, Encoder):
        encoder = Encoder.pretrained(encoder, device)
    if encoder.has_features:
        features = "x" if features is None and is_pyg_data(graph) else features
        graph = attach_features(graph, edges, features, encoder.feature_encoding)
    elif features is not None:
        raise ValueError("features was given, but the encoder has num_features=0")
    else:
        if _has_x(graph):
            log.warning("graph: its node features are not used: the encoder has num_features=0")
        graph = edges.to_graph()
    vectors = compute_embeddings(encoder, graph, layer).cpu().numpy()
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
    feature_id: str | None = None,
    drop: str | list[str] | None = None,
    keep: str | list[str] | None = None,
    categorical: str | list[str] | None = None,
    decimal: str | None = None,
    features_header: bool | None = None,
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
            tensor in the graph's node order; or "x" for the features of a PyG `Data`. The default
            is a `Graph`'s `x`.
        probabilities: Whether to add a column `probability_<class>` for each class.
        node: The column of `labels` that holds node ids.
        label: The column of `labels` that holds labels.
        missing: The label, or a list of labels, that means unknown. With "", a label such as -1 or
            "NA" is a class.
        feature_id: The column of `features` that holds node ids.
        drop: The columns of `features` to leave out.
        keep: The columns of `features` to use even if they resemble identifiers or the labels.
        categorical: The columns of `features` or `labels` whose digits name categories.
        decimal: The decimal mark of `features`, "." or ",". Inferred for each column if None.
        features_header: Whether the feature file has a header. Inferred if None.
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
        `majority_accuracy`, and the cross-validated `accuracy`, `recall` (a dict by class) and
        `auc`. These are NaN with too few labels, and `auc` also with more than two classes.

    Raises:
        TypeError: An input has an unsupported type.
        ValueError: An input is malformed, ambiguous or past a limit.
    """
    if (labels is None) == (label_attribute is None):
        raise ValueError("give either labels or `label_attribute=...`")
    edges = read_edge_list(graph, bipartite=bipartite, id_attribute=id_attribute)
    if label_attribute is not None:
        labels, edges = edges.get_attribute(label_attribute), replace(edges, has_explicit_ids=True)
    layout = {"separator": separator, "encoding": encoding}
    known, new_ids = read_labels(
        labels, edges, node, label, missing, categorical, header=header, **layout
    )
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
    if features is None and getattr(graph, "feature_widths", [0])[0]:  # a `Graph` with features
        from gcnpt_lib.features import attach_features

        graph, features = attach_features(graph, edges, None, known=known), "x"
    if isinstance(features, str) and features == "x":
        if not _has_x(graph):
            raise ValueError("features='x' needs a PyG Data or a Graph that has node features x")
        features = read_features(graph.x, edges, numbered.ids, row_ids=edges.ids)
    elif features is not None:
        options: dict[str, Any] = {"drop": drop, "keep": keep, "categorical": categorical, **layout}
        options |= {"feature_id": feature_id, "features_header": features_header}
        features = read_features(features, edges, numbered.ids, known, decimal=decimal, **options)
    elif _has_x(graph):
        log.warning("graph: its node features are not used; to use them, pass features='x'")
    if isinstance(features, pd.DataFrame):
        features = encode_table(features, find_categories(features)).astype(np.float32)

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
    recall = {convert_scalar(classes[i]): result.recall[i] for i in argsort_ids(classes)}
    predictions.attrs = {
        "accuracy": result.accuracy,
        "majority_accuracy": result.majority_accuracy,
        "recall": recall,
        "auc": result.auc,
    }
    _log_summary(result, recall)
    return predictions


def _has_x(graph: Any) -> bool:
    """Whether `graph` is a `Graph` or a PyG `Data` with node features."""
    return hasattr(graph, "num_nodes") and getattr(graph, "x", None) is not None


def _log_summary(result: Completion, recall: dict[Any, float]) -> None:
    if math.isnan(result.accuracy):
        log.warning("cross-validated accuracy is unavailable: it needs more labels in each class")
    else:
        accuracy, majority = f"{result.accuracy:.1%}", f"{result.majority_accuracy:.1%}"
        log.info(f"cross-validated accuracy {accuracy}; the majority class scores {majority}")
        scores = [
            f"{name!r} {value:.1%}" for name, value in recall.items() if not math.isnan(value)
        ]
        auc = "" if math.isnan(result.auc) else f"; AUC {result.auc:.1%}, where chance is 50%"
        log.info(f"cross-validated recall: {', '.join(scores)}{auc}")
        if not result.has_signal:
            log.warning(
                f"the accuracy of {accuracy} is not clearly above the majority class's {majority}, "
                "and no class is ranked clearly better than chance: the predictions may be no "
                "better, or there are too few labels to tell"
            )
        elif not result.is_above_majority:
            log.info("to find a rare class, rank the nodes by its column of `probabilities=True`")
    if unreached_count := int((~result.reached).sum()):
        log.warning(f"nodes with no path to a known label ({unreached_count:,}) have reached=False")
