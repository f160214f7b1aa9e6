"""A PyTorch Geometric transform. This module is the only one in the library that imports PyG."""

from pathlib import Path

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from gcnpt_lib.embedding import compute_embeddings
from gcnpt_lib.encoder import Encoder
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.checkpoint import compute_weights_hash

__all__ = ["AddPretrainedEncoding"]


class AddPretrainedEncoding(BaseTransform):
    """Add the [num_nodes, width] vectors of `embed` to a graph, as a positional encoding.

    Args:
        attr_name: The attribute to set. If None, the vectors are concatenated to `x`.
        encoder: An `Encoder`, or what `Encoder.pretrained` accepts, which then runs on the CPU.
        layer: As for `embed`.
    """

    def __init__(
        self,
        attr_name: str | None = "pe",
        encoder: Encoder | str | Path = "all",
        layer: int = -1,
    ) -> None:
        self.attr_name, self.layer = attr_name, layer
        self.encoder = (
            encoder if isinstance(encoder, Encoder) else Encoder.pretrained(encoder, "cpu")
        )

    def forward(self, data: Data) -> Data:
        graph = Graph.from_pyg(data, self.encoder.has_features)
        vectors = compute_embeddings(self.encoder, graph, self.layer).to(graph.device)
        if self.attr_name is not None:
            data[self.attr_name] = vectors
        elif data.x is None:
            data.x = vectors
        else:
            data.x = torch.cat([data.x.reshape(len(vectors), -1), vectors], dim=1)
        return data

    def __repr__(self) -> str:
        """PyG compares this text to tell whether a data set's `pre_transform` has changed."""
        weights = compute_weights_hash(self.encoder)
        return f"{type(self).__name__}({self.attr_name!r}, weights={weights}, layer={self.layer})"
