"""The fast linear layer and dropout against PyTorch's."""

import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from gcnpt_lib.utils import dense
from gcnpt_lib.utils.dense import BLOCK_ROWS, Linear, dropout, linear

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(autouse=True)
def force_onednn(monkeypatch):
    monkeypatch.setattr(dense, "_is_mkl_slow", torch.backends.mkl.is_available)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(  # on both sides of the sizes at which the kernel changes
    ("rows", "width_in", "width_out"),
    [
        (0, 8, 32),
        (9, 8, 32),
        (300, 8, 3),
        (300, 1, 32),
        (300, 8, 1),
        (300, 32, 32),
        (2049, 33, 47),
        (2 * BLOCK_ROWS + 1, 24, 64),
        (3 * BLOCK_ROWS - 7, 70, 65),
    ],
)
def test_linear_matches_pytorch(assert_same_function, rows, width_in, width_out, bias):
    layer, x = Linear(width_in, width_out, bias), torch.randn(rows, width_in, requires_grad=True)
    expected = F.linear(x, layer.weight, layer.bias)
    assert_same_function(layer(x), expected, [x, *layer.parameters()])


@pytest.mark.parametrize("rows", [127, 128, 301, 2 * BLOCK_ROWS + 1])
@pytest.mark.parametrize(
    ("inputs", "outputs"), [(32, 1), (32, 2), (32, 7), (32, 32), (32, 33), (16, 128), (1, 64)]
)
def test_linear_values_and_gradients_match_float64(rows, inputs, outputs):
    generator = torch.Generator().manual_seed(0)
    shapes = [(rows, inputs), (outputs, inputs), (outputs,), (rows, outputs)]
    *given, direction = (torch.randn(shape, generator=generator) for shape in shapes)

    def compute_results(layer, dtype):
        arguments = [tensor.to(dtype).clone().requires_grad_() for tensor in given]
        out = layer(*arguments)
        return out, *torch.autograd.grad(out, arguments, direction.to(dtype))

    actual, expected = (
        compute_results(linear, torch.float32),
        compute_results(F.linear, torch.float64),
    )
    assert_close(actual, expected, atol=1e-3, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("transform", [torch.sum, torch.t, torch.relu_])  # each gives odd gradients
def test_linear_strided_arguments_match_pytorch(assert_same_function, dtype, transform):
    leaves = [torch.randn(s, dtype=dtype, requires_grad=True) for s in [(24, 600), (24, 32), (64,)]]
    views = leaves[0].T[::2], leaves[1].T, leaves[2][::2]
    assert_same_function(transform(linear(*views)), transform(F.linear(*views)), leaves)


@pytest.mark.parametrize("trained", range(3))
def test_linear_frozen_arguments_match_pytorch(assert_same_function, trained):
    arguments = [torch.randn(shape) for shape in [(300, 24), (32, 24), (32,)]]
    leaf = arguments[trained].requires_grad_()
    assert_same_function(linear(*arguments), F.linear(*arguments), [leaf])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rate", [0.05, 0.5, 0.75])
def test_dropout_is_independent_and_keeps_mean(rate, device):
    out = dropout(torch.ones(100_000, 8, device=device), rate).cpu()
    dropped = (out == 0).float()
    # The eight columns are the eight bytes of one draw, so each is looked at alone.
    assert_close(dropped.mean(0), torch.full((8,), rate), rtol=0, atol=0.008)
    assert_close(dropped.T.corrcoef(), torch.eye(8), rtol=0, atol=0.02)
    assert dropped.mean() == pytest.approx(round(256 * rate) / 256, abs=0.002)
    assert out.mean() == pytest.approx(1, abs=0.008)


def test_dropout_draws_new_mask_for_both_passes(assert_same_function):
    x = torch.randn(13, 7, requires_grad=True)  # not a multiple of eight
    out = dropout(x.T, 0.5)
    assert_same_function(out, 2 * x.T * (out != 0), [x])
    assert not torch.equal(out, dropout(x.T, 0.5))
    assert torch.equal(dropout(x, 0), x)


@pytest.mark.parametrize("failure", ["disabled", AttributeError, RuntimeError])
def test_linear_without_onednn_falls_back(monkeypatch, assert_same_function, failure):
    def fail(*arguments):
        raise AssertionError("oneDNN was used") if failure == "disabled" else failure

    monkeypatch.setattr(dense, "_multiply_onednn", fail)
    monkeypatch.setattr(dense, "_has_onednn_operators", dense._has_onednn_operators.__wrapped__)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", failure != "disabled")
    x, weight = torch.randn(300, 8, requires_grad=True), torch.randn(8, 8)
    assert_same_function(linear(x, weight), x @ weight.T, [x])


def test_import_sets_no_environment_variable():
    code = (
        "import os, networkx, pandas, pyarrow, scipy.sparse, torch; before = dict(os.environ);"
        "import gcnpt_lib.adapt, gcnpt_lib.api, gcnpt_lib.completion, gcnpt_lib.pretext;"
        "print(sorted(os.environ.items() ^ before.items()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
