"""Feature extraction (FE): freeze the encoder, mix its layers, and train a new GCN on the mix."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.adapt.batch import Batch
from gcnpt_lib.adapt.heads import create_head
from gcnpt_lib.adapt.normalization import FeatureNormalizer
from gcnpt_lib.adapt.settings import ExtractionSettings
from gcnpt_lib.data.dataset import Kind
from gcnpt_lib.encoder import Encoder, GCNLayer
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.dropout import dropout


class FeatureExtraction(nn.Module):
    """A task GCN on a learned mix of the layers of `encoder`, which it freezes."""

    def __init__(
        self, encoder: Encoder, kind: Kind, num_classes: int, settings: ExtractionSettings
    ) -> None:
        super().__init__()
        self.kind, self.num_classes, self.settings = kind, num_classes, settings
        self.encoder = encoder.requires_grad_(False)
        self.normalizers = nn.ModuleList(
            FeatureNormalizer(encoder.settings.width, settings.normalise, settings.floor)
            for _ in encoder.layers
        )
        self.layer_logits = nn.Parameter(torch.zeros(encoder.settings.depth))
        self.input_projection = nn.Linear(encoder.settings.width, settings.width)
        self.layers = nn.ModuleList(
            GCNLayer(settings.width, settings.skip) for _ in range(settings.depth)
        )
        with torch.no_grad():
            for layer in self.layers:
                layer.get_parameter("linear.weight").mul_(settings.init_scale)
                layer.get_parameter("linear.bias").mul_(settings.init_scale)
        self.head = create_head(kind, settings.width, num_classes)

    def forward(self, inputs: Tensor, batch: Batch) -> Tensor:
        """[layers, rows, width] from `compute_inputs` -> [num_examples, num_classes] logits."""
        mixed = (self.layer_logits.softmax(0) @ inputs.flatten(1)).view(inputs.shape[1:])
        h = self.input_projection(dropout(mixed, self.settings.dropout, self.training))
        for layer, propagation in zip(self.layers, batch.propagations, strict=True):
            h = layer(propagation, h)
        return self.head(dropout(h, self.settings.dropout, self.training), batch)

    @torch.no_grad()
    def compute_inputs(self, graph: Graph) -> Tensor:
        """[layers, num_nodes, width]: the frozen encoder's outputs, constant during training."""
        outputs = zip(self.normalizers, self.encoder.layer_outputs(graph), strict=True)
        hops = self.settings.hops
        inputs = torch.stack([graph.propagate(normalize(h), hops) for normalize, h in outputs])
        # Propagation shrinks some rows much more than others.
        return F.rms_norm(inputs, inputs.shape[-1:]) if hops else inputs

    @torch.no_grad()
    def fit_normalizers(self, graphs: Sequence[Graph]) -> None:
        """Fit each layer's normalizer to its outputs on the training `graphs`."""
        by_layer = zip(*map(self.encoder.layer_outputs, graphs), strict=True)
        for normalizer, outputs in zip(self.normalizers, by_layer, strict=True):
            normalizer.fit(torch.cat(outputs))  # type: ignore[operator]

    def get_learning_rates(self) -> dict[str, float]:
        """Map the name of each trained parameter to its learning rate."""
        rate = self.settings.learning_rate
        return {name: rate for name, p in self.named_parameters() if p.requires_grad}
