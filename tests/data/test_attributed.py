"""The graphs with node features."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from gcnpt_lib import data
from gcnpt_lib.data.sources import SOURCES, Counts


@pytest.mark.parametrize("layout", ["converted", "heterophilous", "gnn-benchmark"])
def test_load_attributed_graph_each_layout_same_arrays_and_counts_checked(
    layout, tmp_path, monkeypatch
):
    edges, labels = np.array([[0, 1], [1, 2]]), np.array([0, 1, 1])
    x, adjacency = csr_array(3 * np.eye(3, 4)), csr_array(np.eye(3, k=1))

    def get_parts(matrix, prefix=""):
        return {prefix + p: getattr(matrix, p) for p in ("data", "indices", "indptr", "shape")}

    arrays = {
        "converted": {"edges": edges, "labels": labels, **get_parts(x)},
        "heterophilous": {"edges": edges, "node_labels": labels, "node_features": x.toarray()},
        "gnn-benchmark": {
            "labels": labels,
            **get_parts(x, "attr_"),
            **get_parts(adjacency, "adj_"),
        },
    }[layout]
    (tmp_path / "attributed").mkdir()
    np.savez(tmp_path / "attributed" / "texas.npz", **arrays)
    monkeypatch.setenv("GCNPT_DATA", str(tmp_path))
    with pytest.raises(data.DataError, match=r"(?s)got .*nodes=3, edges=2.*features=4.*as .*texas"):
        data.load("texas")
    monkeypatch.setitem(
        SOURCES, "texas", replace(SOURCES["texas"], counts=Counts(1, 3, 2, 3, 2, 4))
    )
    expected = np.eye(3, 4) if layout == "gnn-benchmark" else x.toarray()  # binarized, as in PyG
    assert data.load("texas").test.graph.edges.T.tolist() == edges.tolist()
    assert data.node_features("texas").tolist() == expected.tolist()
    assert data.node_labels("texas").tolist() == labels.tolist()


def test_load_random_split_unlabelled_nodes_excluded(real_data):
    dataset = data.load_random_split("citeseer")
    assert sum(len(split.index) for split in (*dataset.train, dataset.val, dataset.test)) == 3_312


def test_node_features_demo_nodes_favour_words_of_own_class():
    x, labels = data.node_features("demo-nodes").numpy(), data.node_labels("demo-nodes").numpy()
    is_typical = np.arange(200) % 4 == labels[:, None]
    assert x[is_typical].mean() > 2 * x[~is_typical].mean()
    assert x.sum() == 6_919  # the chapters' stored outputs depend on these values
