"""A hash of a data set's contents, to tell whether a recorded run used the same data."""

import hashlib

import numpy as np

from gcnpt_lib.data.dataset import Dataset


def content_hash(dataset: Dataset) -> str:
    """Return the SHA-256 of the graphs, features, splits and labels of `dataset`, not its name."""
    digest = hashlib.sha256(f"{dataset.kind} {dataset.num_classes}".encode())
    for examples in (*dataset.train, dataset.val, dataset.test):
        graph = examples.graph
        for tensor in (graph.edge_index, examples.index, examples.labels, graph.x, graph.edge_attr):
            if tensor is not None:
                values = tensor.detach().cpu().to_dense().numpy()
                is_integral = np.isfinite(values).all() and (values % 1 == 0).all()
                # The shapes delimit the tensors.
                digest.update(f"{graph.num_nodes} {[*tensor.shape]}".encode())
                digest.update(values.astype("<i4" if is_integral else "<f8").tobytes())
    return digest.hexdigest()
