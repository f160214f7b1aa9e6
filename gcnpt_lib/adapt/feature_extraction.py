"""Feature extraction (FE): freeze the encoder, mix its layers, and train a new GCN on the mix."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.adapt.base import FEATURE_VARIANCE, AdaptedModel, FeatureInput
from gcnpt_lib.adapt.heads import create_head
from gcnpt_lib.adapt.normalization import FeatureNormalizer
from gcnpt_lib.adapt.prepared import PreparedExamples
from gcnpt_lib.adapt.settings import ExtractionSettings, FeatureView
from gcnpt_lib.data.dataset import Kind
from gcnpt_lib.encoder import Encoder, create_layers
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.dropout import dropout

DIFFUSION_STEPS = 10
RESTART_PROBABILITY = 0.15


class FeatureExtraction(AdaptedModel):
    """A task GCN on a learned mix of the layers of `encoder`, which it freezes.

    A task's features, through `feature_input`, are joined to that mix.
    """

    settings: ExtractionSettings

    def __init__(
        self,
        encoder: Encoder,
        kind: Kind,
        num_classes: int,
        settings: ExtractionSettings,
        feature_input: FeatureInput | None = None,
    ) -> None:
        super().__init__(encoder.requires_grad_(False), kind, num_classes, settings, feature_input)
        self.normalizers = nn.ModuleList(
            FeatureNormalizer(encoder.settings.width, settings.normalise, settings.floor)
            for _ in encoder.layers
        )
        self.layer_logits = nn.Parameter(torch.zeros(encoder.settings.depth))
        self.input_projection = nn.Linear(encoder.settings.width, settings.width)
        self.layers = create_layers(settings.layer, settings.depth, settings.width, settings.skip)
        with torch.no_grad():
            for layer in self.layers:
                layer.get_parameter("linear.weight").mul_(settings.init_scale)
                layer.get_parameter("linear.bias").mul_(settings.init_scale)
        self.head = create_head(kind, settings.width, num_classes, pair_width=self.pair_width)
        if feature_input is not None and settings.feature_views:
            num_features = len(settings.feature_views) * feature_input.width
            self.feature_projection = nn.Linear(num_features, settings.width, bias=False)
            nn.init.zeros_(self.feature_projection.weight)  # few labels would not undo its noise
            # Weight decay on a gate and on its weights acts as a penalty that selects columns.
            self.feature_gates = nn.Parameter(torch.ones(num_features))

    def forward(self, inputs: Tensor, batch: PreparedExamples) -> Tensor:
        """[layers, rows, width] from `compute_inputs` -> [num_examples, num_classes] logits."""
        rate = self.settings.dropout if self.training else 0
        weights = self.settings.encoder_weight * self.layer_logits.softmax(0)
        mixed = (weights @ inputs.flatten(1)).view(inputs.shape[1:])
        h = self.input_projection(dropout(mixed, rate))
        if batch.features is not None:
            h = h + F.linear(
                dropout(batch.features, rate), self.feature_gates * self.feature_projection.weight
            )
        for layer, propagation in zip(self.layers, batch.propagations, strict=True):
            h = layer(propagation, h)
        return self.head(dropout(h, rate), batch)

    @torch.no_grad()
    def compute_inputs(self, graph: Graph) -> Tensor:
        """[layers, num_nodes, width]: the frozen encoder's outputs, constant during training."""
        outputs = zip(self.normalizers, self.encoder.layer_outputs(graph), strict=True)
        hops = self.settings.hops
        inputs = torch.stack([graph.propagate(normalize(h), hops) for normalize, h in outputs])
        # Propagation shrinks some rows much more than others.
        return F.rms_norm(inputs, inputs.shape[-1:]) if hops else inputs

    def compute_features(self, graph: Graph) -> Tensor | None:
        if not self.settings.feature_views or (x := super().compute_features(graph)) is None:
            return None
        return torch.cat([compute_view(graph, x, view) for view in self.settings.feature_views], 1)

    @torch.no_grad()
    def fit_normalizers(self, graphs: list[Graph]) -> None:
        by_layer = zip(*map(self.encoder.layer_outputs, graphs), strict=True)
        for normalizer, outputs in zip(self.normalizers, by_layer, strict=True):
            normalizer.fit(torch.cat(outputs))  # type: ignore[operator]


def compute_view(graph: Graph, x: Tensor, view: FeatureView) -> Tensor:
    """Aggregate the [num_nodes, width] features `x` over the neighbourhood that `view` names."""
    if view != "diffusion":
        return x if view == "node" else graph.neighbor_mean @ x
    h = x
    for _ in range(DIFFUSION_STEPS):  # personalized PageRank
        h = graph.propagate(h).lerp_(x, RESTART_PROBABILITY)
    return F.normalize(h) * min(x.shape[1], FEATURE_VARIANCE) ** 0.5
