"""Adapted models that commit 7e82c2f saved open with the predictions that it made from them."""

import json
from pathlib import Path

import networkx as nx
import pytest
import torch
from safetensors.torch import load_file

from gcnpt_lib import data
from gcnpt_lib.adapt import Adapted

FIXTURES = Path(__file__).parent / "adapted1"
EXPECTED_PREDICTIONS = load_file(FIXTURES / "expected.safetensors")
EXPECTED_VALUES = json.loads((FIXTURES / "expected.json").read_text())
GRAPH, PAIRS = nx.barbell_graph(5, 2), [(0, 1), (0, 11), (5, 6)]
ARGUMENTS = {"link": [GRAPH, PAIRS], "graph": [[nx.karate_club_graph(), GRAPH]]}
SCORED_DATASETS = {"multilabel": "demo-graphs", "link": "demo-links"}


@pytest.mark.parametrize("name", EXPECTED_VALUES)
def test_load_format1_and_its_copy_give_same_predictions_and_scores(name, tmp_path):
    original, expected = Adapted.load(FIXTURES / f"{name}.safetensors"), EXPECTED_VALUES[name]
    original.save(tmp_path / "copy")
    for adapted in (original, Adapted.load(tmp_path / "copy")):
        predictions = adapted.predict(*ARGUMENTS.get(adapted.model.kind, [GRAPH])).cpu()
        torch.testing.assert_close(predictions, EXPECTED_PREDICTIONS[name], rtol=0, atol=1e-4)
        assert (repr(adapted.class_names), adapted.val) == (
            expected["class_names"],
            expected["val"],
        )
        if "scores" in expected:
            scores = adapted.score(data.load(SCORED_DATASETS[adapted.model.kind]).test)
            actual = {key: scores[key] for key in expected["scores"]}
            assert actual == pytest.approx(expected["scores"], abs=0.2)
