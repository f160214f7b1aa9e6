"""Fine-tuning (FT): put an output layer on the encoder, and train all of it."""

import torch
from torch import Tensor, nn

from gcnpt_lib.adapt.base import AdaptedModel, FeatureInput
from gcnpt_lib.adapt.heads import create_head
from gcnpt_lib.adapt.normalization import FeatureNormalizer
from gcnpt_lib.adapt.prepared import PreparedExamples
from gcnpt_lib.adapt.settings import FineTuningSettings
from gcnpt_lib.data.dataset import Kind
from gcnpt_lib.encoder import Encoder
from gcnpt_lib.features import select_features
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.dropout import dropout


class FineTuning(AdaptedModel):
    """An output layer on `encoder`, whose weights training changes in place.

    If the encoder reads no features and the task has some, a new projection adds them to its input.
    """

    settings: FineTuningSettings

    def __init__(
        self,
        encoder: Encoder,
        kind: Kind,
        num_classes: int,
        settings: FineTuningSettings,
        feature_input: FeatureInput | None = None,
    ) -> None:
        feature_input = None if encoder.has_features else feature_input
        super().__init__(encoder.requires_grad_(), kind, num_classes, settings, feature_input)
        width = encoder.settings.width
        self.normalizer = FeatureNormalizer(width, settings.normalise, settings.floor)
        self.head = create_head(kind, width, num_classes, settings.hops, self.pair_width)
        if feature_input is not None:
            self.feature_projection = nn.Linear(feature_input.width, width, bias=False)
            nn.init.zeros_(self.feature_projection.weight)  # the encoder starts as it was trained

    @property
    def layers(self) -> nn.ModuleList:  # type: ignore[override]
        return self.encoder.layers

    def forward(self, inputs: Tensor, batch: PreparedExamples) -> Tensor:
        """[rows, width] from `compute_inputs` -> [num_examples, num_classes] logits."""
        h = inputs
        if batch.features is not None:
            owner = self.encoder if self.encoder.has_features else self
            h = h + owner.feature_projection(batch.features)
        for layer, propagation in zip(self.layers, batch.propagations, strict=True):
            h = layer(propagation, h)
        return self.head(dropout(self.normalizer(h), self.settings.dropout, self.training), batch)

    def compute_inputs(self, graph: Graph) -> Tensor:
        """[num_nodes, width]: the encoded degrees, constant during training."""
        return self.encoder.encode_degrees(graph)

    def compute_features(self, graph: Graph) -> Tensor | None:
        if self.encoder.has_features:
            return select_features(graph, self.encoder.feature_widths)
        return super().compute_features(graph)

    @torch.no_grad()
    def fit_normalizers(self, graphs: list[Graph]) -> None:
        self.normalizer.fit(torch.cat([self.encoder(graph)[-1] for graph in graphs]))

    def get_learning_rates(self) -> dict[str, float]:
        rate = self.settings.encoder_rate
        decayed = {name: rate * decay for name, decay in self._get_decays().items()}
        return super().get_learning_rates() | decayed

    def get_muon_rates(self) -> dict[str, float]:
        decays = self._get_decays()
        return {name: rate * decays.get(name, 1) for name, rate in super().get_muon_rates().items()}

    def _get_decays(self) -> dict[str, float]:
        """Map each of the encoder's parameters to `layer_decay` to the power of its depth."""
        decay, depth = self.settings.layer_decay, len(self.layers)
        decays = {name: decay**depth for name, _ in self.encoder.named_parameters("encoder")}
        for index, layer in enumerate(self.layers):
            names = [name for name, _ in layer.named_parameters(f"encoder.layers.{index}")]
            decays |= dict.fromkeys(names, decay ** (depth - 1 - index))
        return decays
