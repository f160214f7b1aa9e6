"""Devices, seeds and atomic writes."""

import networkx as nx
import pytest
import torch

from gcnpt_lib import Encoder, data, embed
from gcnpt_lib.adapt import FineTuningSettings, adapt
from gcnpt_lib.utils.files import atomic_write
from gcnpt_lib.utils.runtime import resolve_device, use_seed


@pytest.mark.parametrize(("has_gpu", "expected"), [(True, "cuda"), (False, "cpu")])
def test_resolve_device_default_prefers_gpu(monkeypatch, has_gpu, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(has_gpu))
    assert resolve_device() == resolve_device("auto") == torch.device(expected)
    assert resolve_device("cpu") == torch.device("cpu")


@pytest.mark.parametrize(
    ("name", "message"),
    [("gpu", "unknown device"), ("cuda", "no CUDA"), ("mps", "not supported")],
)
def test_resolve_device_unavailable_raises(monkeypatch, name, message):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    with pytest.raises(ValueError, match=message):
        resolve_device(name)


def test_old_driver_runs_on_cpu(monkeypatch):
    def fail(*arguments):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_rng_state", fail)
    assert embed(nx.path_graph(3)).shape == (3, 128)
    adapted = adapt(Encoder(), data.load("demo-nodes"), FineTuningSettings(steps=1))
    assert adapted.model.encoder.device.type == "cpu"
    with pytest.raises(ValueError, match="no CUDA"):
        resolve_device("cuda")


def test_use_seed_repeats_and_restores_state():
    state, draws = torch.get_rng_state(), []
    for seed in [1, 1, 2]:
        with use_seed(seed):
            draws.append(torch.rand(3).tolist())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(torch.get_rng_state(), state)


def test_atomic_write_interrupted_keeps_old_file(tmp_path):
    path = tmp_path / "table.csv"
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("old")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary_path:
        temporary_path.write_text("half of the n")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
