"""The summary of a graph that chapter 7 shows, against its adjacency matrix."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcnpt_course.studies.graph_statistics import create_statistics_jobs, describe_graph
from gcnpt_lib import Graph, data
from gcnpt_lib.experiment import PROFILES


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 20), st.integers(1, 60), st.integers(0, 1000))
def test_describe_graph_random_graph_matches_adjacency_matrix(num_nodes, num_edges, seed):
    network = nx.gnm_random_graph(num_nodes, num_edges, seed)
    adjacency = nx.to_numpy_array(network)
    degree = adjacency.sum(axis=1)
    closed_walks = np.linalg.matrix_power(adjacency, 3).diagonal()  # two for each triangle

    rows = describe_graph(Graph.from_networkx(network))

    assert [row["degree"] for row in rows] == [d for d in (1, 2, 4, 8, 16) if d <= degree.max()]
    for row in rows:
        assert row == pytest.approx(
            {
                "nodes": num_nodes,
                "mean_degree": degree.mean(),
                "max_degree": degree.max(),
                "clustering": (closed_walks / np.maximum(degree * (degree - 1), 1)).mean(),
                "degree": row["degree"],
                "at_least": 100 * (degree >= row["degree"]).mean(),
            }
        )


def test_create_statistics_jobs_demo_profile_describes_substitute_training_graphs():
    profile = PROFILES["demo"]()
    jobs = {job.columns["dataset"]: job for job in create_statistics_jobs(profile)}
    assert {name: job.columns["data"] for name, job in jobs.items()} == profile.dataset_substitutes
    row = jobs["ppi"].function(**jobs["ppi"].arguments, device=None)[0]
    assert row["nodes"] == sum(graph.num_nodes for graph in data.load("demo-graphs").train_graphs)
