"""One forward and backward pass of the encoder over a whole graph, with P already built."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks import pyg
from benchmarks.measure import OURS, Benchmark, Row, Timing, create_row
from gcnpt_lib import Encoder, EncoderSettings, Graph, data

WORK = "encoder pass"
DENSE = "dense products alone"
SIZES = {"cpu": (200, 2_000, 20_000, 100_000), "cuda": (2_000, 20_000, 200_000, 1_000_000)}


def time_pass(benchmark: Benchmark, edges: np.ndarray, num_nodes: int, form: str) -> Timing:
    """Time our pass, or the peer's in `form`."""
    graph = Graph.from_edge_index(edges, num_nodes).to(benchmark.device)
    model: torch.nn.Module
    model = encoder = Encoder.pretrained("all", benchmark.device)
    forward = partial(model, graph)
    gradient = torch.randn(num_nodes, encoder.settings.width, device=benchmark.device)
    if form:
        model = pyg.GCN(encoder.layers)
        if form == pyg.COMPILED:
            for layer in model.layers:
                layer.compile(dynamic=True)
        x = pyg.encode_inputs(graph.edge_index, num_nodes, encoder.settings.width)
        propagate = pyg.create_propagation(graph.edge_index, num_nodes, form)
        forward = partial(model, [propagate] * encoder.settings.depth, x)
    parameters = [*model.parameters()]
    return benchmark.measure_time(lambda: torch.autograd.grad(forward()[-1], parameters, gradient))


def time_dense_products(benchmark: Benchmark, num_nodes: int) -> Timing:
    """Time the products with weights that a pass needs."""
    settings = EncoderSettings()
    x, gradient = torch.randn(2, num_nodes, settings.width, device=benchmark.device)
    weight = torch.randn(settings.width, settings.width, device=benchmark.device)
    products = [(x, weight), (gradient.T, x.T), (gradient, weight.T)]
    counts = [settings.depth, settings.depth, settings.depth - 1]  # the input needs no gradient
    short = replace(benchmark, min_total_seconds=0.05)
    times = [short.measure_time(partial(F.linear, a, b)).seconds for a, b in products]
    return Timing(float(np.dot(times, counts)), repeats=3)


def generate_edges(num_nodes: int) -> np.ndarray:
    """[2, 4 * num_nodes]: a Chung-Lu graph with mean degree 8 and power-law exponent 3."""
    return (num_nodes * np.random.default_rng(0).random((2, 4 * num_nodes)) ** 2).astype(np.int64)


def generate_graphs(benchmark: Benchmark) -> Iterator[tuple[str, Graph]]:
    """Yield Cora, Pubmed, and a generated graph of each size."""
    for name in ("cora", "pubmed"):
        yield name, data.load(name).val.graph
    for size in SIZES[benchmark.device.type][: 2 if benchmark.quick else None]:
        yield f"{size:,} nodes", Graph.from_edge_index(generate_edges(size), size)


def measure(benchmark: Benchmark) -> Iterator[Row]:
    is_cuda = benchmark.device.type == "cuda"
    for name, graph in generate_graphs(benchmark):
        case = partial(benchmark.run_isolated, time_pass, graph.edges.numpy(), graph.num_nodes)
        # On a CPU each process compiles anew, which takes longer than all of a graph's cases.
        compiles = (is_cuda or name == "pubmed") and shutil.which("c++") and not benchmark.quick
        forms = [OURS, pyg.EDGES, pyg.CSR, pyg.TUNED, *([pyg.COMPILED] if compiles else [])]
        cases = {form: partial(case, form) for form in forms}
        cases[DENSE] = partial(benchmark.run_isolated, time_dense_products, graph.num_nodes)
        timings = benchmark.run_interleaved(cases)
        ours = timings.pop(OURS)
        note = {"note": f"{graph.num_nodes:,} nodes, {graph.num_edges:,} edges"}
        for form, peer in timings.items():
            yield create_row(WORK, name, ours, form, peer) | note
