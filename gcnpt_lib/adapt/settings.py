"""The hyperparameters of the two adaptations. The defaults are the paper's method."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from gcnpt_lib.adapt.normalization import Normalization
from gcnpt_lib.encoder import Layer, Skip, validate_choice

# A node's own features, the mean of its neighbours', or their diffusion over a wider region.
FeatureView = Literal["node", "neighbors", "diffusion"]
Criterion = Literal["score", "error"]


@dataclass(frozen=True)
class TrainSettings:
    steps: int = 200
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    dropout: float = 0.25
    validate_every: int = 10
    links_per_step: int = 20_000  # at most; a node task uses all of a graph's labels in each step
    # Two additions to the paper's method, which the strong controls use:
    normalise: Normalization = "none"  # of the encoder's outputs, fitted before training
    floor: float = 1e-4  # added to each variance, as a fraction of the mean variance
    hops: int = 0  # extra products with P, without weights; in FT, for node tasks only
    _: KW_ONLY
    weight_scale: float = 1.0  # multiplies the encoder's weight matrices first; for random ones
    muon_rate: float | None = None  # if set, Muon trains every weight matrix, at this peak rate
    graphs_per_step: int = 256  # at most, in a graph task
    feature_emphasis: float = 0.0  # above 0, favours the features' leading principal components
    pair_features: bool = False  # whether a link's output layer also reads its endpoints' proximity
    select_by: Criterion = "score"  # keeps the step with the best validation score or squared error

    def __post_init__(self) -> None:
        minimums = {"steps": 1, "validate_every": 1, "links_per_step": 1, "graphs_per_step": 1}
        minimums |= {"floor": 0, "hops": 0}
        for name, minimum in minimums.items():
            if getattr(self, name) < minimum:
                raise ValueError(f"{name} must be at least {minimum}, got {getattr(self, name)}")
        if not 0 <= self.dropout <= 0.99:
            raise ValueError(f"dropout must be from 0 to 0.99, got {self.dropout}")
        validate_choice("normalise", self.normalise, Normalization)
        validate_choice("select_by", self.select_by, Criterion)


@dataclass(frozen=True)
class ExtractionSettings(TrainSettings):
    depth: int = 2  # of the task GCN
    width: int = 64
    skip: Skip = "input"
    init_scale: float = 1.0  # multiplies the task GCN's initial weights
    _: KW_ONLY
    layer: Layer = "gcn"  # of the task GCN
    feature_views: tuple[FeatureView, ...] = ("node",)  # joined to the encoder's outputs
    encoder_weight: float = 1.0  # multiplies those outputs, which may matter less than the features

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depth < 0 or self.width < 1:
            raise ValueError(f"expected depth >= 0 and width >= 1, got {self.depth}, {self.width}")
        validate_choice("skip", self.skip, Skip)
        validate_choice("layer", self.layer, Layer)
        object.__setattr__(self, "feature_views", tuple(self.feature_views))  # JSON gives a list
        for view in self.feature_views:
            validate_choice("feature_views", view, FeatureView)


@dataclass(frozen=True)
class FineTuningSettings(TrainSettings):
    encoder_rate: float = 1e-3  # the last layer's learning rate; `learning_rate` is the head's
    layer_decay: float = 1.0  # each earlier layer's rates are this fraction of the next one's


AdaptSettings = ExtractionSettings | FineTuningSettings
ADAPTATIONS: dict[str, type[AdaptSettings]] = {"fe": ExtractionSettings, "ft": FineTuningSettings}
