"""Fine-tuning (FT): put an output layer on the encoder, and train all of it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gcnpt_lib.adapt.batch import Batch
from gcnpt_lib.adapt.heads import create_head
from gcnpt_lib.adapt.normalization import FeatureNormalizer
from gcnpt_lib.adapt.settings import FineTuningSettings
from gcnpt_lib.data.dataset import Kind
from gcnpt_lib.encoder import Encoder
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.dropout import dropout


class FineTuning(nn.Module):
    """An output layer on `encoder`, whose weights training changes in place."""

    def __init__(
        self, encoder: Encoder, kind: Kind, num_classes: int, settings: FineTuningSettings
    ) -> None:
        super().__init__()
        self.kind, self.num_classes, self.settings = kind, num_classes, settings
        self.encoder, width = encoder.requires_grad_(), encoder.settings.width
        self.normalizer = FeatureNormalizer(width, settings.normalise, settings.floor)
        self.head = create_head(kind, width, num_classes, settings.hops)

    @property
    def layers(self) -> nn.ModuleList:
        return self.encoder.layers

    def forward(self, inputs: Tensor, batch: Batch) -> Tensor:
        """[rows, width] from `compute_inputs` -> [num_examples, num_classes] logits."""
        h = inputs
        for layer, propagation in zip(self.layers, batch.propagations, strict=True):
            h = layer(propagation, h)
        return self.head(dropout(self.normalizer(h), self.settings.dropout, self.training), batch)

    def compute_inputs(self, graph: Graph) -> Tensor:
        """[num_nodes, width]: the encoded degrees, constant during training."""
        return self.encoder.encode_inputs(graph)

    @torch.no_grad()
    def fit_normalizers(self, graphs: Sequence[Graph]) -> None:
        """Fit the normalizer to the last layer's outputs on the training `graphs`."""
        self.normalizer.fit(torch.cat([self.encoder(graph)[-1] for graph in graphs]))

    def get_learning_rates(self) -> dict[str, float]:
        """Map the name of each trained parameter to its learning rate."""
        settings = self.settings
        rates = {name: settings.learning_rate for name, _ in self.named_parameters()}
        for index, layer in enumerate(self.layers):
            rate = settings.encoder_rate * settings.layer_decay ** (len(self.layers) - 1 - index)
            rates |= {name: rate for name, _ in layer.named_parameters(f"encoder.layers.{index}")}
        return rates
