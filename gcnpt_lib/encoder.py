"""The encoder: a GCN whose only input is each node's degree (section 4.1 of the paper)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.checkpoint import WEIGHTS_DIRECTORY, load_checkpoint, save_checkpoint
from gcnpt_lib.utils.runtime import Device, resolve_device
from gcnpt_lib.utils.sparse import SparseMatrix

PRETRAINED = ("denoise", "centrality", "cluster", "all")

# What the residual connection carries: the messages P h, the layer's input h, or nothing.
Skip = Literal["messages", "input", "none"]


@dataclass(frozen=True)
class EncoderSettings:
    depth: int = 5
    width: int = 128
    sinusoidal: bool = True  # False feeds the degree as one scalar
    skip: Skip = "messages"
    norm: bool = True
    norm_first: bool = False  # True normalizes the linear layer's input, not the layer's output

    def __post_init__(self) -> None:
        if self.depth < 1:
            raise ValueError(f"depth must be at least 1, got {self.depth}")
        if self.width < 2 or self.width % 2:
            raise ValueError(f"width must be an even integer >= 2, got {self.width}")
        validate_choice("skip", self.skip, Skip)


def validate_choice(name: str, value: object, choices: Any) -> None:
    """Raise a ValueError unless the parameter `name` has a `value` of the `Literal` `choices`."""
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {get_args(choices)}, got {value!r}")


def encode_degree(degree: Tensor, width: int) -> Tensor:
    """[n] -> [n, width]: sines, then cosines, of `degree` at geometrically spaced frequencies."""
    frequency = 10_000 ** -(torch.arange(0, width, 2, device=degree.device) / width)
    angle = degree[:, None] * frequency  # [n, width / 2]
    return torch.cat([angle.sin(), angle.cos()], dim=1)


class GCNLayer(nn.Module):
    """Eq. 4 with a residual connection and layer normalization: norm(P h + relu(P h W + b)).

    Its arguments are those of `EncoderSettings`.
    """

    def __init__(
        self, width: int, skip: Skip = "messages", norm: bool = True, norm_first: bool = False
    ) -> None:
        super().__init__()
        validate_choice("skip", skip, Skip)
        self.skip, self.norm_first = skip, norm_first
        self.linear = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width) if norm else nn.Identity()

    def forward(self, propagation: SparseMatrix, h: Tensor) -> Tensor:
        """[num_nodes, width] -> [rows, width]. `propagation` is P, or only its first rows."""
        messages = propagation @ h  # [rows, width]
        out = self.linear(self.norm(messages) if self.norm_first else messages).relu_()
        if self.skip == "messages":
            out = out + messages
        elif self.skip == "input":
            out = out + h[: len(out)]
        return out if self.norm_first else self.norm(out)


class Encoder(nn.Module):
    """Maps any graph to one vector for each node, from its structure alone (Eq. 5).

    Args:
        settings: The architecture. The default is the paper's. The weights start random.
    """

    def __init__(self, settings: EncoderSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or EncoderSettings()
        self.layers = nn.ModuleList(
            GCNLayer(settings.width, settings.skip, settings.norm, settings.norm_first)
            for _ in range(settings.depth)
        )

    @classmethod
    def pretrained(cls, name: str | Path = "all", device: Device = None) -> Encoder:
        """Load a shipped or a saved encoder.

        Args:
            name: "denoise", "centrality", "cluster", "all", or the path of a checkpoint.
            device: Where to put it. The default is the GPU if there is one.

        Raises:
            FileNotFoundError: If `name` is neither a shipped encoder nor a file.
            ValueError: If the file is not an intact encoder checkpoint.
        """
        path = WEIGHTS_DIRECTORY / f"{name}.safetensors" if name in PRETRAINED else Path(name)
        if not path.exists():
            raise FileNotFoundError(f"{name} is neither a file nor one of {', '.join(PRETRAINED)}")
        encoder = load_checkpoint(path, "encoder", lambda saved: cls(EncoderSettings(**saved)))
        return encoder.to(resolve_device(device))

    def save(self, path: str | Path) -> None:
        """Write the weights and settings to `path`, for `Encoder.pretrained`."""
        save_checkpoint(self, path, "encoder", asdict(self.settings))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def encode_inputs(self, graph: Graph) -> Tensor:
        """[num_nodes, width]: the encoding of each node's degree."""
        # Many nodes share a degree, so each degree is encoded once and then looked up.
        degrees = torch.arange(graph.degree_bound + 1.0, device=graph.device)
        if self.settings.sinusoidal:
            table = encode_degree(degrees, self.settings.width)
        else:
            table = nn.functional.pad(degrees[:, None], (0, self.settings.width - 1))
        return table.to(next(self.parameters()).dtype).index_select(0, graph.degree)

    def layer_outputs(self, graph: Graph | Any) -> Iterator[Tensor]:
        """Yield the outputs of `forward` one at a time, so that only one needs to be in memory."""
        if not isinstance(graph, Graph):
            if getattr(graph, "edge_index", None) is None:
                name = type(graph).__name__
                raise TypeError(f"graph must be a Graph or a PyG Data with edges, got {name}")
            graph = Graph.from_pyg(graph)
        graph = graph.to(self.device)
        h = self.encode_inputs(graph)
        for layer in self.layers:
            h = layer(graph.propagation, h)
            yield h

    def forward(self, graph: Graph | Any) -> list[Tensor]:
        """Return each layer's [num_nodes, width] output, first layer first.

        Args:
            graph: A `Graph`, or a PyG `Data` or `Batch`, of which only the edges are used.

        Raises:
            TypeError: If `graph` is none of these. `Graph.read` converts other types.
        """
        return list(self.layer_outputs(graph))
