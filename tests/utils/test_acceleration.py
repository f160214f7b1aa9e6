"""Which models the GPU's speed paths may run, and the switch that turns them off."""

import pytest
import torch

from gcnpt_lib import Encoder, GCNLayer
from gcnpt_lib.utils.acceleration import is_accelerated, is_standard, use_acceleration


class UserLayer(GCNLayer):
    pass


def ignore_arguments(*arguments):
    pass


@pytest.mark.parametrize(
    "change",
    [
        lambda layers: layers[0].norm.register_forward_hook(ignore_arguments),
        lambda layers: layers[0].register_forward_pre_hook(ignore_arguments),
        lambda layers: layers[0].register_full_backward_hook(ignore_arguments),
        lambda layers: layers[0].linear.weight.register_hook(ignore_arguments),
        lambda layers: layers[0].linear.weight.register_post_accumulate_grad_hook(ignore_arguments),
        lambda layers: layers.append(UserLayer(128)),
        lambda layers: setattr(layers[0], "forward", ignore_arguments),
    ],
)
def test_is_standard_user_code_is_false(change):
    encoder = Encoder()
    assert is_standard(encoder)
    change(encoder.layers)
    assert not is_standard(encoder)


def test_is_standard_global_hook_is_false():
    with torch.nn.modules.module.register_module_forward_hook(ignore_arguments):
        assert not is_standard(Encoder())


def test_use_acceleration_cannot_turn_it_back_on(monkeypatch):
    monkeypatch.delenv("GCNPT_ACCELERATE", raising=False)
    with use_acceleration(False), use_acceleration(True):
        assert not is_accelerated()
    assert is_accelerated()
    monkeypatch.setenv("GCNPT_ACCELERATE", "0")
    with use_acceleration(True):
        assert not is_accelerated()
