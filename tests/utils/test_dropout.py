"""Dropout's rate, independence and gradient."""

import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from gcnpt_lib.utils.dropout import dropout

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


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


def test_import_sets_no_environment_variable():
    code = (
        "import os, networkx, pandas, pyarrow, scipy.sparse, torch; before = dict(os.environ);"
        "import gcnpt_lib.adapt, gcnpt_lib.api, gcnpt_lib.completion, gcnpt_lib.pretext;"
        "print(sorted(os.environ.items() ^ before.items()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
