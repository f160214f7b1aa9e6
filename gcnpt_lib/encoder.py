"""The encoder: a GCN on each node's degree (section 4.1 of the paper) and optional features."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import KW_ONLY, asdict, dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from gcnpt_lib.features import apply_encoding, select_features
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.checkpoint import WEIGHTS_DIRECTORY, load_checkpoint, save_checkpoint
from gcnpt_lib.utils.conversion import is_pyg_data
from gcnpt_lib.utils.runtime import Device, resolve_device
from gcnpt_lib.utils.sparse import SparseMatrix

PRETRAINED = ("denoise", "centrality", "cluster", "all")
DEGREE_WEIGHT = 0.25  # beside features, which usually say more about a node than its degree does

# What the residual connection carries: the messages P h, the layer's input h, or nothing.
Skip = Literal["messages", "input", "none"]
Layer = Literal["gcn", "sage"]


@dataclass(frozen=True)
class EncoderSettings:
    depth: int = 5
    width: int = 128
    sinusoidal: bool = True  # False feeds the degree as one scalar
    skip: Skip = "messages"
    norm: bool = True
    norm_first: bool = False  # True normalizes the linear layer's input, not the layer's output
    _: KW_ONLY
    num_features: int = 0  # the width of `Graph.x`; with 0, the encoder does not read it
    num_edge_features: int = 0  # the same for `Graph.edge_attr`
    layer: Layer = "gcn"  # "sage" weights a node apart from its neighbours, and has no options

    def __post_init__(self) -> None:
        if self.depth < 1:
            raise ValueError(f"depth must be at least 1, got {self.depth}")
        if self.width < 2 or self.width % 2:
            raise ValueError(f"width must be an even integer >= 2, got {self.width}")
        if min(self.num_features, self.num_edge_features) < 0:
            raise ValueError("num_features and num_edge_features must be at least 0")
        validate_choice("skip", self.skip, Skip)
        validate_choice("layer", self.layer, Layer)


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

    get_matrix = attrgetter("propagation")  # a graph -> the first argument of `forward`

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


class SAGELayer(nn.Module):
    """norm(h + relu(h W1 + M h W2) W3), where M averages the neighbours (Hamilton et al. 2017).

    P mixes a node with its neighbours, which loses information wherever linked nodes differ, as
    the atoms of a molecule do. This layer keeps the two apart.
    """

    get_matrix = attrgetter("neighbor_mean")

    def __init__(self, width: int) -> None:
        super().__init__()
        self.root, self.neighbors, self.linear = (nn.Linear(width, width) for _ in range(3))
        self.norm = nn.LayerNorm(width)

    def forward(self, mean: SparseMatrix, h: Tensor) -> Tensor:
        """[num_nodes, width] -> [rows, width]. `mean` is M, or only its first rows."""
        root = h[: mean.num_rows]
        return self.norm(root + self.linear((self.root(root) + self.neighbors(mean @ h)).relu_()))


def create_layers(layer: Layer, depth: int, width: int, *gcn_options: Any) -> nn.ModuleList:
    """Create `depth` layers of the kind `layer`."""
    return nn.ModuleList(
        SAGELayer(width) if layer == "sage" else GCNLayer(width, *gcn_options) for _ in range(depth)
    )


class Encoder(nn.Module):
    """Maps a graph to one vector for each node, from its structure and any features (Eq. 5).

    Args:
        settings: The architecture. The default is the paper's. The weights start random.
    """

    def __init__(self, settings: EncoderSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or EncoderSettings()
        options = settings.skip, settings.norm, settings.norm_first
        self.layers = create_layers(settings.layer, settings.depth, settings.width, *options)
        self.feature_widths = settings.num_features, settings.num_edge_features
        self.has_features = any(self.feature_widths)
        self.feature_encoding: dict[str, Any] | None = None  # of the table that it was trained on
        self._has_warned = False
        if self.has_features:  # the normalization makes the features' overall scale irrelevant
            self.feature_projection = nn.Sequential(
                nn.Linear(sum(self.feature_widths), settings.width), nn.LayerNorm(settings.width)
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
        return load_checkpoint(path, "encoder", cls.from_header).to(resolve_device(device))

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> Encoder:
        """Build the encoder that `get_header` described, with random weights."""
        settings = {name: value for name, value in header.items() if name != "feature_encoding"}
        encoder = cls(EncoderSettings(**settings))
        encoder.feature_encoding = header.get("feature_encoding")
        return encoder

    def get_header(self) -> dict[str, Any]:
        """Return what a checkpoint stores besides the weights."""
        return asdict(self.settings) | {"feature_encoding": self.feature_encoding}

    def save(self, path: str | Path) -> None:
        """Write the weights and settings to `path`, for `Encoder.pretrained`."""
        save_checkpoint(self, path, "encoder", self.get_header())

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def encode_inputs(self, graph: Graph) -> Tensor:
        """[num_nodes, width]: the encoded degrees, plus a projection of the features."""
        h = self.encode_degrees(graph)
        if self.has_features:
            h = h + self.feature_projection(select_features(graph, self.feature_widths).to(h.dtype))
        return h

    def encode_degrees(self, graph: Graph) -> Tensor:
        """[num_nodes, width]: the part of the inputs that has no weights."""
        # Many nodes share a degree, so each degree is encoded once and then looked up.
        degrees = torch.arange(graph.degree_bound + 1.0, device=graph.device)
        if self.settings.sinusoidal:
            table = encode_degree(degrees, self.settings.width)
        else:
            table = nn.functional.pad(degrees[:, None], (0, self.settings.width - 1))
        table = DEGREE_WEIGHT * table if self.has_features else table
        return table.to(next(self.parameters()).dtype).index_select(0, graph.degree)

    def layer_outputs(self, graph: Graph | Any) -> Iterator[Tensor]:
        """Yield the outputs of `forward` one at a time, so that only one needs to be in memory."""
        graph = graph if isinstance(graph, Graph) else self._convert_pyg(graph)
        graph = apply_encoding(graph, self.feature_encoding).to(self.device)
        h = self.encode_inputs(graph)
        for layer in self.layers:
            h = layer(layer.get_matrix(graph), h)  # type: ignore[operator]
            yield h

    def forward(self, graph: Graph | Any) -> list[Tensor]:
        """Return each layer's [num_nodes, width] output, first layer first.

        Args:
            graph: A `Graph`, or a PyG `Data` or `Batch`. Its features are used if the settings
                have `num_features` or `num_edge_features`.

        Raises:
            TypeError: If `graph` is none of these. `Graph.read` converts other types.
        """
        return list(self.layer_outputs(graph))

    def _convert_pyg(self, data: Any) -> Graph:
        if not is_pyg_data(data):
            raise TypeError(f"graph must be a Graph or a PyG Data, got {type(data).__name__}")
        is_unused = getattr(data, "x", None) is not None and not self.settings.num_features
        if is_unused and not self._has_warned:
            self._has_warned = True  # a training loop would repeat it at every step
            logging.getLogger(__name__).warning(
                "graph: its node features are not used, because the encoder has num_features=0"
            )
        return Graph.from_pyg(data, self.has_features)
