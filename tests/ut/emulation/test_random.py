import copy

import pytest
import torch
from torch.utils.checkpoint import checkpoint

DRAWS = {
    "randn": lambda: torch.randn(32, device="npu"),
    "randint": lambda: torch.randint(1000, (32,), device="npu"),
    "randperm": lambda: torch.randperm(32, device="npu"),
    "dropout": lambda: torch.nn.functional.dropout(torch.ones(64, device="npu")),
    "multinomial": lambda: torch.ones(32, device="npu").multinomial(8),
    "poisson": lambda: torch.poisson(torch.full((32,), 9.0, device="npu")),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_the_device_draws_from_a_generator_of_its_own(draw):
    cpu_state = torch.get_rng_state()

    torch.npu.manual_seed(7)
    first, second = draw(), draw()
    torch.npu.manual_seed(7)

    assert torch.equal(draw(), first)
    assert not torch.equal(second, first)
    assert torch.equal(torch.get_rng_state(), cpu_state)


def test_one_seed_serves_both_devices_and_gives_them_different_numbers():
    torch.manual_seed(3)

    assert torch.npu.initial_seed() == 3
    assert not torch.equal(torch.randn(8, device="npu").cpu(), torch.randn(8))


def test_a_saved_state_repeats_the_draws():
    states = torch.npu.random.get_rng_state_all()
    first = torch.rand(8, device="npu")

    torch.npu.random.set_rng_state_all(states)

    assert torch.equal(torch.rand(8, device="npu"), first)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda generator: generator.clone_state()])
def test_a_generator_made_for_the_device_draws_as_the_default_one_does(duplicate):
    generator = duplicate(torch.Generator("npu").manual_seed(7))
    torch.npu.manual_seed(7)

    assert isinstance(generator, torch.Generator)
    assert generator.device.type == "npu"
    assert torch.equal(torch.randn(8, device="npu", generator=generator), torch.randn(8, device="npu"))


def test_a_cpu_generator_is_refused_on_the_device():
    with pytest.raises(RuntimeError, match="generator but found 'cpu'"):
        torch.randn(2, device="npu", generator=torch.Generator("cpu"))


def test_dropout_scales_what_it_keeps_and_masks_the_gradient():
    x = torch.ones(4000, device="npu", requires_grad=True)
    torch.npu.manual_seed(0)

    y = torch.nn.functional.dropout(x, 0.75)
    y.sum().backward()

    assert y.unique().tolist() == [0, 4]
    assert 900 < y.count_nonzero() < 1100
    assert torch.equal(x.grad, y)


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_checkpointed_dropout_drops_the_same_values_in_backward(reentrant):
    x = torch.ones(64, device="npu", requires_grad=True)

    y = checkpoint(torch.nn.functional.dropout, x, use_reentrant=reentrant)
    y.sum().backward()

    assert torch.equal(x.grad, y)
