"""The model that pre-training optimizes: an `Encoder` or a PyG model, and a decoder per task."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from gcnpt_lib.encoder import Encoder
from gcnpt_lib.features import apply_encoding
from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext.corpus import PretextBatch
from gcnpt_lib.pretext.task import Outcome, PretextTask

Tasks = Mapping[str, Callable[..., PretextTask]]  # name -> class, built from the width


class PretextModel(nn.Module):
    """The encoder with one decoder for each task. A PyG model needs an `example` of its input."""

    def __init__(self, encoder: nn.Module, tasks: Tasks, example: Graph | None = None) -> None:
        super().__init__()
        self.encoder: Any = encoder  # of the class that was given
        if isinstance(encoder, Encoder):
            width, num_features = encoder.settings.width, encoder.settings.num_features
        elif example is None or example.x is None:
            raise ValueError(f"the encoder {type(encoder).__name__} needs graphs with features")
        elif any(getattr(module, "cached", False) for module in encoder.modules()):
            raise ValueError("the encoder must have cached=False: pretext tasks change its graph")
        else:
            nodes = torch.arange(min(example.num_nodes, 16), device=example.device)
            example = example.subgraph(nodes).to(next(encoder.parameters()).device)
            with torch.no_grad():  # this call also initializes lazy parameters
                width = self.eval().encode(example).shape[1]
            num_features = example.feature_widths[0]
            self.train()
        self.tasks = nn.ModuleDict()
        for name, task in tasks.items():
            parameter = inspect.signature(task).parameters.get("num_features")
            if parameter and parameter.default is parameter.empty:
                task = partial(task, num_features=num_features)
            self.tasks[name] = task(width)

    def encode(self, graph: Graph) -> Tensor:
        """[num_nodes, width]: the encoder's output."""
        if isinstance(self.encoder, Encoder):
            return self.encoder(graph)[-1]
        graph = apply_encoding(graph, getattr(self.encoder, "feature_encoding", None))
        if graph.edge_attr is not None and _accepts_edge_features(self.encoder):
            return self.encoder(graph.x, graph.edge_index, edge_attr=graph.edge_attr)
        return self.encoder(graph.x, graph.edge_index)

    def forward(self, batch: PretextBatch) -> dict[str, Outcome]:
        encode = cache(self.encode)  # tasks share a pass over a graph
        return {name: task(encode, batch) for name, task in self.tasks.items()}


def _accepts_edge_features(model: nn.Module) -> bool:
    """PyG's attention layers have the parameter `edge_attr`, but need an `edge_dim` to use it."""
    has_parameter = "edge_attr" in inspect.signature(model.forward).parameters
    return has_parameter and all(getattr(module, "edge_dim", 1) for module in model.modules())
