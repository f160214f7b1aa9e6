"""A trained model: predicting, scoring, saving and loading."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from gcnpt_lib.adapt import metrics, queries, scoring
from gcnpt_lib.adapt.base import AdaptedModel, FeatureInput
from gcnpt_lib.adapt.model import compute_target_moments, create_model, prepare_batch
from gcnpt_lib.adapt.prepared import split_graphs
from gcnpt_lib.adapt.settings import ADAPTATIONS
from gcnpt_lib.data.dataset import Dataset, Examples, Objective
from gcnpt_lib.encoder import Encoder
from gcnpt_lib.features import FeatureEncoding, apply_encoding, list_graphs
from gcnpt_lib.utils.acceleration import use_acceleration
from gcnpt_lib.utils.checkpoint import load_checkpoint, save_checkpoint
from gcnpt_lib.utils.conversion import is_pyg_data
from gcnpt_lib.utils.runtime import Device, resolve_device

GRAPHS_PER_PASS = 2048  # bounds the memory of a prediction
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Adapted:
    """A trained model, with the weights of the step that validated best."""

    model: AdaptedModel
    history: pd.DataFrame  # step, loss, val, val_error
    class_names: Sequence[Hashable]  # the label or target of each column of `predict`
    objective: Objective  # from here on, a checkpoint stores each field as it is
    is_rating: bool = False
    threshold: float = 0.5  # of a multi-label task, chosen on validation data
    target_moments: list[list[float]] | None = None  # a regression's means, then its scales
    feature_encoding: FeatureEncoding | None = None  # of the training data's feature table
    feature_means: list[float] | None = None  # of its feature matrix, for filling gaps
    hides_edges: bool = False  # whether a link's own edge was hidden in training

    @classmethod
    def from_training(cls, model: AdaptedModel, steps: dict[int, Tensor], task: Dataset) -> Adapted:
        """Wrap the `model` that `train_model` trained on `task`, and the `steps` it logged."""
        rows = torch.stack([*steps.values()]).tolist()
        history = pd.DataFrame(rows, [*steps], ["loss", "val", "val_error"]).reset_index(
            names="step"
        )
        x = task.train[0].graph.x
        is_visible = (part.graph.has_edge(*part.index).any() for part in task.train)
        adapted = cls(
            model,
            history,
            task.class_names or tuple(range(task.num_classes)),
            task.objective,
            task.is_rating,
            target_moments=compute_target_moments(task).tolist() if task.is_regression else None,
            feature_encoding=model.encoder.feature_encoding or task.val.graph.feature_encoding,
            feature_means=None if x is None else x.mean(0).tolist(),
            hides_edges=task.kind == "link" and not any(is_visible),
        )
        if task.objective != "multilabel":
            return adapted
        predictions = adapted.predict(task.val)
        threshold, _ = metrics.find_best_threshold(predictions, task.val.labels.to(predictions))
        return replace(adapted, threshold=float(threshold))

    @property
    def val(self) -> float:
        """The validation score of the step that was kept."""
        history = self.history
        if self.model.settings.select_by == "error":
            history = history[history["val_error"] == self.val_error]
        return float(history["val"].max())

    @property
    def val_error(self) -> float:
        """The lowest mean squared error on the validation data."""
        return float(self.history["val_error"].fillna(float("inf")).min())

    @torch.no_grad()
    def predict(
        self,
        examples: Examples | Any,
        pairs: Iterable[Sequence[Hashable]] | None = None,
        features: Any = None,
        **options: Any,
    ) -> Tensor:
        """Predict [num_examples, num_classes] probabilities, in the order of `class_names`.

        A regression gives [num_examples, num_targets] values, in the labels' units.

        Args:
            examples: A split of a data set, or an unlabelled graph that `Graph.read` accepts: a
                node task then predicts every node, in the order of `Graph.read(graph).ids`. A
                graph task takes a list of graphs, or a PyG `Dataset` or `Batch`.
            pairs: With an unlabelled graph and a link task, the (node id, node id) pairs. A pair
                that is an edge is predicted with that edge hidden, if it was so in training.
            features: The unlabelled graph's, as for the task. A table's columns are matched by
                name. A model that was trained with features uses a graph's own `x` by default.
            options: As for the task, for reading the graph and its feature table.

        Raises:
            ValueError: If `pairs` or `features` is missing, does not apply, or does not match.
        """
        model, positions = self.model.eval(), None
        if isinstance(examples, Examples):
            if features is not None or pairs is not None:
                raise ValueError("pairs and features apply to a graph, and a split has its own")
            parts = [replace(examples, graph=apply_encoding(examples.graph, self.feature_encoding))]
        else:
            parts = [self._read_query(examples, pairs, features, options)]
            if self.hides_edges:
                parts, positions = queries.hide_own_edges(parts[0])
        if model.has_features and parts[0].graph.feature_encoding and not self.feature_encoding:
            raise ValueError("the model was trained on a feature matrix: give one, not a table")
        if model.kind == "graph":
            order = torch.arange(len(parts[0].labels), device=parts[0].index.device)
            parts = split_graphs(parts[0], order, GRAPHS_PER_PASS)
        with use_acceleration(model.can_accelerate):
            batches = (prepare_batch(model, part) for part in parts)
            logits = torch.cat(
                [model(b.select_inputs(model.compute_inputs(b.graph)), b) for b in batches]
            )
        logits = logits if positions is None else logits[positions.argsort()]
        if self.target_moments is not None:
            mean, scale = logits.new_tensor(self.target_moments)
            return mean + scale * logits
        return metrics.compute_probabilities(self.objective, logits)

    def _read_query(self, data: Any, pairs: Any, features: Any, options: Any) -> Examples:
        kind, has_features = self.model.kind, self.model.has_features
        inputs = list_graphs(data) if kind == "graph" else [data]
        if features is None and has_features and is_pyg_data(inputs[0]):
            features = "x"
        elif features is not None and not has_features:
            log.warning("features: not used, because the model was trained with none that vary")
        inputs, features = (queries.fill_gaps(v, self.feature_means) for v in (inputs, features))
        return queries.read_query(kind, inputs, pairs, features, self.feature_encoding, options)

    def score(self, test: Examples, warn: bool = True) -> dict[str, float]:
        """Return the `val` and `test` scores in per cent, and the task's other metrics.

        The score is micro-F1, or R² for a regression, which adds `test_rmse`. Two classes, several
        labels and links add `test_auc`; ratings add `test_like` and `test_rmse`; several labels add
        `test_at_half` and `threshold`. `baseline`, `baseline_auc` and so on are those of the best
        constant prediction for `test`. No other function reads test labels.

        Args:
            test: A split of the task.
            warn: Whether to log a warning if the model is not clearly better than that constant.
        """
        predictions = self.predict(test)
        arguments = self.objective, predictions, test.labels.to(predictions.device)
        scores = scoring.compute_test_scores(*arguments, self.threshold, self.is_rating)
        scores |= scoring.compute_baseline_scores(*arguments, self.is_rating)
        if warn and (reason := scoring.describe_weakness(*arguments, scores)):
            log.warning(reason)
        return {"val": self.val} | scores

    def save(self, path: str | Path) -> None:
        """Write everything that `predict` needs to `path`, the encoder included."""
        model, features = self.model, self.model.feature_input
        [adaptation] = [
            name for name, cls in ADAPTATIONS.items() if isinstance(model.settings, cls)
        ]
        header = {field.name: getattr(self, field.name) for field in fields(self)[3:]} | {
            "encoder": model.encoder.get_header(),
            "adaptation": adaptation,
            "settings": asdict(model.settings),
            "kind": model.kind,
            "feature_input": features and [features.feature_widths, features.num_components],
            "class_names": list(self.class_names),
            "history": self.history.to_dict("list"),
        }
        save_checkpoint(model, path, "adapted", header)

    @classmethod
    def load(cls, path: str | Path, device: Device = None) -> Adapted:
        """Read what `save` wrote to `path`, onto `device`.

        Raises:
            FileNotFoundError: If `path` is not a file.
            ValueError: If it is not an intact checkpoint of an adapted model.
        """
        saved: dict[str, Any] = {}

        def build_model(header: dict[str, Any]) -> AdaptedModel:
            saved.update({"objective": header["kind"], "feature_input": None} | header)  # format 1
            return create_model(
                Encoder.from_header(saved["encoder"]),
                saved["kind"],
                len(saved["class_names"]),
                ADAPTATIONS[saved["adaptation"]](**saved["settings"]),
                saved["feature_input"] and FeatureInput(*saved["feature_input"]),
            )

        model = load_checkpoint(path, "adapted", build_model).to(resolve_device(device))
        values = {f.name: saved[f.name] for f in fields(cls)[3:] if f.name in saved}
        return cls(
            model, pd.DataFrame(saved["history"]), _to_tuples(saved["class_names"]), **values
        )


def _to_tuples(value: Any) -> Any:
    """JSON has only lists. A class's name is hashable, so every list in it was a tuple."""
    return tuple(map(_to_tuples, value)) if isinstance(value, list) else value
