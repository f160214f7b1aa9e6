"""Our DeepWalk and node2vec beside fastnode2vec: from a graph to its vectors."""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from benchmarks.measure import Benchmark, Row, Timing, create_row
from gcnpt_course.studies.baselines import fit_embedding_classifiers, score_best
from gcnpt_lib import data
from gcnpt_lib.baselines import WalkSettings, node2vec
from gcnpt_lib.data import Dataset

METHODS = {"DeepWalk": WalkSettings(), "node2vec": WalkSettings(p=2.0, q=0.5)}
PEER = "fastnode2vec, 1 negative"  # as we sample; its default of five is slower


def score_vectors(dataset: Dataset, vectors: Tensor) -> float:
    return score_best(dataset, fit_embedding_classifiers(dataset, vectors))["test"]


def time_ours(benchmark: Benchmark, name: str, settings: WalkSettings) -> Timing:
    dataset = data.load(name)
    results: list[Tensor] = []

    def embed(settings: WalkSettings) -> None:  # a new Graph object has no cached arrays
        results.append(node2vec(replace(dataset.val.graph), settings, 0, "cpu"))

    warm_up_settings = replace(settings, walks_per_node=1, steps=1)
    timing = benchmark.measure_time(lambda: embed(settings), lambda: embed(warm_up_settings))
    return replace(timing, score=score_vectors(dataset, results[-1]))


def time_peer(python: str, name: str, settings: WalkSettings) -> Timing:
    dataset = data.load(name)
    options = {name: getattr(settings, name) for name in ("walk_length", "window", "p", "q")}
    options |= {"dim": settings.width, "epochs": settings.walks_per_node}
    options |= {"negative": settings.negatives, "workers": torch.get_num_threads()}
    with TemporaryDirectory() as directory:
        np.save(Path(directory, "edges.npy"), dataset.val.graph.edges.numpy())
        Path(directory, "options.json").write_text(json.dumps(options))
        script = Path(__file__).with_name("fastnode2vec_peer.py")
        subprocess.run([python, "-P", script, directory], check=True)
        with np.load(Path(directory, "result.npz")) as result:
            vectors, seconds = torch.from_numpy(result["vectors"]), float(result["seconds"])
    return Timing(seconds, repeats=1, score=score_vectors(dataset, vectors))


def measure(benchmark: Benchmark) -> Iterator[Row]:
    python = os.environ.get("GCNPT_PEER_PYTHON", "")
    if not Path(python).is_file():
        raise FileNotFoundError(
            "GCNPT_PEER_PYTHON must name a Python with fastnode2vec: `make bench`"
        )
    for name in ("cora",) if benchmark.quick else ("cora", "pubmed"):
        for work, settings in METHODS.items():
            ours = benchmark.run_isolated(time_ours, name, settings)
            note = "the score is the test accuracy of one seed"
            yield create_row(work, name, ours, PEER, time_peer(python, name, settings)) | {
                "note": note
            }
