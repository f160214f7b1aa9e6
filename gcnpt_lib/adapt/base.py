"""What the models of both adaptations share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.adapt.pairs import PAIR_WIDTH
from gcnpt_lib.adapt.settings import TrainSettings
from gcnpt_lib.data.dataset import Kind
from gcnpt_lib.encoder import Encoder, SAGELayer
from gcnpt_lib.features import select_features
from gcnpt_lib.graph import Graph
from gcnpt_lib.preprocessing import MAX_WIDTH, FeatureCompressor
from gcnpt_lib.utils.acceleration import is_standard

FEATURE_VARIANCE = 32  # of all components together, if there are at least as many


class FeatureInput(nn.Module):
    """A task's node and edge features as principal components, with a fixed total variance.

    Args:
        feature_widths: The graphs' numbers of node features and of edge features.
        num_components: The number of principal components.
    """

    deviation: Tensor

    def __init__(self, feature_widths: tuple[int, ...], num_components: int) -> None:
        super().__init__()
        self.feature_widths, self.num_components = tuple(feature_widths), num_components
        self.keeps_columns = sum(feature_widths) <= MAX_WIDTH
        self.width = sum(feature_widths) if self.keeps_columns else num_components
        self.compressor = FeatureCompressor(sum(feature_widths), num_components)
        self.register_buffer("deviation", torch.ones(num_components))

    @classmethod
    def fit(cls, graphs: list[Graph]) -> "FeatureInput | None":
        """Fit the components to the training `graphs`. Returns None if no feature varies."""
        widths = graphs[0].feature_widths
        if not any(widths):
            return None
        parts = [select_features(graph, widths).cpu() for graph in graphs]
        compressor, z = FeatureCompressor.fit((torch.cat(parts) if parts[1:] else parts[0]).numpy())
        if not compressor.width:
            return None
        result = cls(widths, compressor.width)
        result.compressor, result.deviation = compressor, z.square().mean(0).sqrt()
        return result

    def forward(self, graph: Graph, emphasis: float = 0) -> Tensor:
        """[num_nodes, width]. Each component is weighted by its deviation to the `emphasis`."""
        weights = (self.deviation / self.deviation[0]) ** emphasis
        weights *= min(len(weights), FEATURE_VARIANCE) ** 0.5 / (weights * self.deviation).norm()
        z = self.compressor(select_features(graph, self.feature_widths)) * weights
        # A few columns are rotated back, because a label often depends on only some of them.
        return z @ F.normalize(self.compressor.basis).T if self.keeps_columns else z


class AdaptedModel(nn.Module):
    """A model whose `forward(inputs, batch)` gives [num_examples, num_classes] logits."""

    layers: nn.ModuleList  # those that run in each step

    def __init__(
        self,
        encoder: Encoder,
        kind: Kind,
        num_classes: int,
        settings: TrainSettings,
        feature_input: FeatureInput | None,
    ) -> None:
        super().__init__()
        self.kind, self.num_classes, self.settings = kind, num_classes, settings
        self.encoder, self.feature_input = encoder, feature_input
        self.pair_width = PAIR_WIDTH if settings.pair_features and kind == "link" else 0

    @property
    def has_features(self) -> bool:
        return self.encoder.has_features or self.feature_input is not None

    @property
    def can_accelerate(self) -> bool:
        """Whether the GPU's speed paths apply. Only those of the paper's method are tested."""
        has_sage = any(isinstance(module, SAGELayer) for module in self.modules())
        return is_standard(self) and not (self.has_features or self.pair_width or has_sage)

    def compute_inputs(self, graph: Graph) -> Tensor:
        """Compute the first argument of `forward`, which is constant during training."""
        raise NotImplementedError

    def compute_features(self, graph: Graph) -> Tensor | None:
        """[num_nodes, width]: the `features` of a batch, which are constant too."""
        if self.feature_input is None:
            return None
        return self.feature_input(graph, self.settings.feature_emphasis)

    def fit_normalizers(self, graphs: list[Graph]) -> None:
        """Fit the normalization of the encoder's outputs to the training `graphs`."""
        raise NotImplementedError

    def get_learning_rates(self) -> dict[str, float]:
        """Map the name of each trained parameter to its AdamW learning rate."""
        rate = self.settings.learning_rate
        return {name: rate for name, p in self.named_parameters() if p.requires_grad}

    def get_muon_rates(self) -> dict[str, float]:
        """Map each matrix that Muon trains instead to its peak rate. A zero rate freezes both."""
        muon_rate = self.settings.muon_rate
        return {
            name: muon_rate if rate else 0.0
            for name, rate in self.get_learning_rates().items()
            if muon_rate is not None and self.get_parameter(name).dim() == 2
        }
