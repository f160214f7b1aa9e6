"""Muon's state, and matrices of several shapes."""

from copy import deepcopy

import torch

from gcnpt_lib.utils.muon import Muon, orthogonalize


def test_muon_resumes_from_state_dict():
    def create_optimizer(matrices):
        return Muon(matrices, torch.tensor(0.1), weight_decay=0.1)

    def take_step(optimizer, seed):
        torch.manual_seed(seed)
        for matrix in optimizer.param_groups[0]["params"]:
            matrix.grad = torch.randn_like(matrix)
        optimizer.step()

    matrices = [torch.randn(4, 4), torch.randn(9, 2), torch.randn(4, 4)]
    original = create_optimizer(matrices)
    take_step(original, 0)
    copies = deepcopy(matrices)
    resumed = create_optimizer(copies)
    resumed.load_state_dict(deepcopy(original.state_dict()))
    take_step(original, 1)
    take_step(resumed, 1)
    torch.testing.assert_close(copies, matrices, rtol=0, atol=0)


def test_orthogonalize_tall_matrix_has_singular_values_near_one():
    values = torch.linalg.svdvals(orthogonalize(torch.randn(40, 5)))
    assert values.min() > 0.6 and values.max() < 1.25
