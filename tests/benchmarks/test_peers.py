"""A ratio of times means something only if the peer computes what we do."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from benchmarks import pyg, pyg_adapt, pyg_pretrain
from gcnpt_lib import Encoder, data
from gcnpt_lib.adapt import ExtractionSettings, FineTuningSettings, adapt
from gcnpt_lib.encoder import EncoderSettings
from gcnpt_lib.pretext import TASKS, CorpusSettings, PretextBatch, PretextModel, build_corpus
from gcnpt_lib.utils.runtime import use_seed

SMALL = CorpusSettings(num_graphs=4, sizes=(60, 90), edges_per_node=(2, 3))
SHORT = {"steps": 3, "validate_every": 3, "dropout": 0, "floor": 1e-2, "links_per_step": 2000}


def create_small_encoder(**changes):
    with use_seed(0):
        return Encoder(EncoderSettings(depth=3, width=16, **changes))


@pytest.mark.parametrize("form", [pyg.EDGES, pyg.CSR, pyg.TUNED])
@pytest.mark.parametrize("changes", [{}, {"skip": "input"}, {"norm_first": True}])
def test_peer_encoder_matches_outputs_and_gradients(form, changes):
    graph, ours = build_corpus(SMALL)[0].graph, create_small_encoder(**changes)
    peer, size = pyg.GCN(ours.layers), (graph.edge_index, graph.num_nodes)
    actual, expected = (
        peer([pyg.create_propagation(*size, form)] * 3, pyg.encode_inputs(*size, 16)),
        ours(graph),
    )
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    direction = torch.linspace(-1, 1, expected[-1].numel()).view_as(expected[-1]).sin()
    assert_close(
        torch.autograd.grad(actual[-1], [*peer.parameters()], direction),
        torch.autograd.grad(expected[-1], [*ours.parameters()], direction),
        atol=1e-3,
        rtol=1e-3,
    )


@pytest.mark.parametrize("form", [pyg.CSR, pyg.TUNED])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("demo-nodes", ExtractionSettings(**SHORT, hops=3, normalise="whiten")),
        ("demo-nodes", FineTuningSettings(**SHORT, weight_scale=2)),
        ("demo-nodes", FineTuningSettings(**SHORT, hops=3, normalise="whiten", layer_decay=0.5)),
        ("demo-graphs", ExtractionSettings(**SHORT, skip="messages")),
        ("demo-graphs", FineTuningSettings(**SHORT, muon_rate=0.02)),
        ("demo-links", ExtractionSettings(**SHORT, normalise="standardise")),
        ("demo-links", FineTuningSettings(**SHORT, normalise="whiten")),
    ],
)
def test_peer_run_matches_predictions(name, settings, form):
    dataset, encoder = data.load(name), create_small_encoder()
    ours = adapt(encoder, dataset, settings, seed=0, device="cpu")
    val, probabilities = pyg_adapt.adapt(encoder, dataset, settings, form)
    assert_close(probabilities, ours.predict(dataset.test), atol=2e-3, rtol=0)
    assert val == pytest.approx(ours.val, abs=1)


def test_peer_pretraining_matches_losses():
    parts = build_corpus(CorpusSettings(num_graphs=1, sizes=(300,)))
    with use_seed(0), torch.no_grad():
        ours = PretextModel(create_small_encoder(), TASKS)
        peer = pyg_pretrain.PeerModel(ours, pyg.EDGES)
        batch = Batch.from_data_list([pyg_pretrain.convert_to_pyg(part) for part in parts])
        actual, expected = peer(batch), ours(PretextBatch.batch(parts))
    assert_close(actual["cluster"], expected["cluster"].loss)
    for sampled in ("denoise", "centrality"):  # the two draw different pairs
        assert_close(actual[sampled], expected[sampled].loss, atol=0.02, rtol=0)
