"""The pre-training loop."""

from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from gcnpt_lib import Encoder, Graph
from gcnpt_lib.encoder import EncoderSettings
from gcnpt_lib.pretext import (
    TASKS,
    CorpusSettings,
    Muon,
    Outcome,
    PretextTask,
    PretrainSettings,
    build_corpus,
    compute_pretext_targets,
    compute_rate_factor,
    evaluate,
    pretrain,
)
from gcnpt_lib.utils.checkpoint import compute_weights_hash

CORPUS = CorpusSettings(num_graphs=12, sizes=(30, 50), edges_per_node=(1, 2))
SHORT = PretrainSettings(steps=4, graphs_per_step=4, encoder=EncoderSettings(depth=3, width=32))
SUBSETS = [names for size in (1, 2, 3) for names in combinations(TASKS, size)]


@pytest.fixture(scope="module")
def corpus():
    return build_corpus(CORPUS)


class RecordingTask(PretextTask):
    """A user's task. Its loss is its one parameter, and it records the graphs that it sees."""

    def __init__(self, width):
        super().__init__()
        self.value, self.visited = torch.nn.Parameter(torch.zeros(())), []

    def forward(self, encode, batch):
        self.value.register_hook(lambda gradient: setattr(self, "gradient", float(gradient)))
        self.visited.append(batch.graph.edges.tolist())
        return Outcome(self.value + 0 * encode(batch.graph).sum(), torch.tensor(1.0))


@pytest.mark.parametrize("names", SUBSETS, ids="+".join)
def test_pretrain_any_subset_updates_every_parameter(corpus, names):
    tasks = {name: TASKS[name] for name in names}
    frozen = replace(SHORT, weight_decay=0, learning_rate=0, muon_rate=0)
    start, _ = pretrain(corpus, tasks, frozen, "cpu")
    model, history = pretrain(
        corpus, tasks, replace(frozen, learning_rate=0.01, muon_rate=0.01), "cpu"
    )
    for (name, after), before in zip(model.named_parameters(), start.parameters(), strict=True):
        assert not torch.equal(after, before), name
    assert history[["step", "task"]].values.tolist() == [
        [step, name] for step in (1, 2, 3, 4) for name in names
    ]
    assert history["loss"].gt(0).all() and history["accuracy"].between(0, 1).all()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_pretrain_learns_every_task_on_unseen_graphs(corpus, device):
    model, _ = pretrain(corpus, TASKS, replace(SHORT, steps=150, learning_rate=0.01), device)
    unseen = build_corpus(replace(CORPUS, num_graphs=32, seed=1))
    scores = evaluate(model, unseen).set_index("task")
    assert model.encoder.device.type == device
    assert list(scores.index) == list(TASKS)
    assert (scores["accuracy"] > scores["trivial"] + 0.03).all(), scores


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_pretrain_same_seed_repeats(corpus, device):
    def run(seed):
        torch.rand(1)  # the caller's own draws must not matter, nor be used up
        state = torch.get_rng_state()
        model, history = pretrain(corpus, TASKS, replace(SHORT, steps=9, seed=seed), device)
        scores = evaluate(model, corpus)
        assert torch.equal(torch.get_rng_state(), state)
        return compute_weights_hash(model), history.to_csv(), scores.to_csv()

    assert run(0) == run(0) != run(1)


def test_pretrain_loss_is_weighted_sum(corpus):
    settings = replace(SHORT, steps=1, loss_weights=(("b", 3.0), ("cluster", 2.0)))
    model, _ = pretrain(corpus, {"a": RecordingTask, "b": RecordingTask}, settings, "cpu")
    assert [task.gradient for task in model.tasks.values()] == [1, 3]


def test_pretrain_each_epoch_visits_every_graph_once(corpus):
    settings = replace(SHORT, steps=24, graphs_per_step=1)
    visited = pretrain(corpus, {"own": RecordingTask}, settings, "cpu")[0].tasks["own"].visited
    everything = sorted(part.graph.edges.tolist() for part in corpus)
    assert (
        sorted(visited[:12]) == sorted(visited[12:]) == everything and visited[:12] != visited[12:]
    )


def test_pretext_model_shared_pass_changes_no_loss(corpus, assert_same_function):
    model, _ = pretrain(corpus, TASKS, SHORT, "cpu")
    torch.manual_seed(0)
    shared = [outcome.loss for outcome in model(corpus[0]).values()]
    torch.manual_seed(0)
    separate = [
        task(lambda g: model.encoder(g)[-1], corpus[0]).loss for task in model.tasks.values()
    ]
    assert_same_function(torch.stack(shared), torch.stack(separate), model.parameters())


def test_pretrain_edge_case_graphs_give_no_nan(network):
    corpus = [compute_pretext_targets(Graph.from_networkx(network))]
    model, history = pretrain(corpus, TASKS, SHORT, "cpu")
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert np.isfinite(history[["loss", "accuracy"]]).all(axis=None)
    assert np.isfinite(evaluate(model, corpus).set_index("task")).all(axis=None)


def test_pretrain_empty_input_raises(corpus):
    for arguments in [([], TASKS, SHORT), (corpus, {})]:
        with pytest.raises(ValueError, match="at least one"):
            pretrain(*arguments)
    with pytest.raises(ValueError, match="steps must be at least 1, got 0"):
        replace(SHORT, steps=0)


def test_pretrain_given_encoder_continues_from_a_copy_on_user_graphs():
    encoder = Encoder(EncoderSettings(depth=2, width=8)).requires_grad_(False)
    original_hash = compute_weights_hash(encoder)
    graphs = [nx.karate_club_graph(), Graph.from_networkx(nx.barbell_graph(4, 1))]
    settings = replace(SHORT, learning_rate=1e-3, muon_rate=1e-3)
    model, _ = pretrain(graphs, TASKS, settings, "cpu", encoder=encoder)
    assert compute_weights_hash(encoder) == original_hash != compute_weights_hash(model.encoder)
    assert_close(model.encoder.state_dict(), encoder.state_dict(), rtol=0, atol=0.01)


def test_muon_matches_pytorch():
    actual = [torch.randn(32, 32) for _ in range(2)]
    initial, expected = torch.stack(actual), [matrix.clone() for matrix in actual]
    optimizers = Muon(actual, torch.tensor(0.1), 0.2), torch.optim.Muon(expected, 0.1, 0.2)
    for _ in range(3):
        for left, right in zip(actual, expected, strict=True):
            left.grad = right.grad = torch.randn(32, 32)
        for optimizer in optimizers:
            optimizer.step()
    error = torch.stack(actual) - torch.stack(expected)  # PyTorch's iteration is in bfloat16
    assert error.norm() < 0.03 * (torch.stack(expected) - initial).norm()


@pytest.mark.parametrize("steps", [1, 2, 200])
def test_compute_rate_factor_rises_to_one_then_falls(steps):
    factors = [compute_rate_factor(step, steps) for step in range(steps)]
    peak = factors.index(1)
    assert peak == max(0, steps // 20 - 1) and min(factors) > 0
    assert factors[:peak] == sorted(factors[:peak])
    assert factors[peak:] == sorted(set(factors[peak:]), reverse=True)


def test_pretrain_unknown_loss_weight_raises(corpus):
    with pytest.raises(ValueError, match="clusters"):
        pretrain(corpus, TASKS, replace(SHORT, loss_weights=(("clusters", 3.0),)))


def test_pretrain_step_never_reads_from_device(corpus, meta_steps):
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):  # for the history
        pretrain(corpus, TASKS, replace(SHORT, steps=2), "meta")
    assert len(meta_steps) == 4  # two steps of two optimizers


@pytest.mark.cuda
def test_pretrain_cuda_matches_cpu(corpus):
    """The other two tasks sample pairs, and each device has its own random numbers."""
    tasks, settings = {"cluster": TASKS["cluster"]}, replace(SHORT, steps=12)  # 9 are replays
    losses = [pretrain(corpus, tasks, settings, d)[1]["loss"].tolist() for d in ("cuda", "cpu")]
    assert_close(*losses, rtol=1e-2, atol=0)
