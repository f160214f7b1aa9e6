"""Degrees and clustering of the real graphs, recorded so that chapter 7 can show them offline."""

from collections.abc import Iterator

import networkx as nx
import torch

from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.profiles import Profile
from gcnpt_lib.experiment.records import Job, Row
from gcnpt_lib.graph import Graph


def describe_graph(graph: Graph) -> list[Row]:
    """Return a row for each `degree` 1, 2, 4, ...: the percentage of nodes with `at_least` that.

    Every row also holds the whole graph's summary.
    """
    degree = graph.degree.cpu().numpy()
    summary = {
        "nodes": graph.num_nodes,
        "mean_degree": float(degree.mean()),
        "max_degree": int(degree.max()),
        "clustering": nx.average_clustering(graph.to_networkx()),
    }
    steps = (2**power for power in range(int(degree.max()).bit_length()))
    return [summary | {"degree": d, "at_least": 100 * float((degree >= d).mean())} for d in steps]


def describe_dataset(data: DataSource, device: torch.device) -> list[Row]:
    return describe_graph(Graph.batch(data.load().train_graphs))


def create_statistics_jobs(profile: Profile) -> Iterator[Job]:
    """Yield a job for each data set of the table."""
    for dataset in profile.datasets:
        source = DataSource(profile.dataset_substitutes.get(dataset, dataset))
        yield Job(describe_dataset, {"data": source}, {"dataset": dataset, "data": source.name})
