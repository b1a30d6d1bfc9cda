import copy
from functools import partial, reduce

import pytest
import torch
import transformers
from torch import nn

import bandloom as bl
from bandloom.torch import prune
from bandloom.torch._reconstruct import pruned


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def correlated(count, width):
    return torch.randn(count, width // 4) @ torch.randn(width // 4, width) + 0.1 * torch.randn(
        count, width
    )


@pytest.mark.parametrize("sparsity", [0.3, 0.7, "2:4"])
def test_the_error_is_far_below_that_of_magnitude_and_the_zeros_are_exact(sparsity):
    layer, x = nn.Linear(302, 40).requires_grad_(False), correlated(2000, 302)
    calibrated, plain = copy.deepcopy(layer), copy.deepcopy(layer)
    assert prune(calibrated, sparsity, calibration=x.split(500)) == prune(plain, sparsity) == [""]
    assert (calibrated(x) - layer(x)).norm() < 0.3 * (plain(x) - layer(x)).norm()
    assert calibrated.weight.count_nonzero() == plain.weight.count_nonzero()
    if sparsity == "2:4":
        assert bl.SparseMatrix(calibrated.weight).layout == "2:4"


class Skips(nn.Module):
    """Its last layer also reads its first block's output, so no block can be left out."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(16, 16) for _ in range(4))
        self.last = nn.Linear(16, 16)

    def forward(self, x):
        first = x = self.blocks[0](x)
        for block in self.blocks[1:]:
            x = block(x.tanh())
        return self.last(x + first)


class TapsNextToLast(Skips):
    def forward(self, x):
        outputs = [x := block(x.tanh()) for block in self.blocks]
        return x, self.last(outputs[-2])


class RunsInPieces(Skips):
    """The first sample is one piece, and the others are two."""

    def forward(self, x):
        run = partial(reduce, lambda piece, block: block(piece.tanh()), self.blocks)
        return self.last(torch.cat([run(piece) for piece in x.split(40)]))


def llama():
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=50, num_hidden_layers=4, **sizes)
    return transformers.LlamaForCausalLM(config)


def gpt2():
    config = transformers.GPT2Config(vocab_size=50, n_embd=16, n_layer=3, n_head=2)
    return transformers.GPT2LMHeadModel(config)


def in_place():
    layers = [(nn.Linear(16, 16), nn.LeakyReLU(0.3, inplace=True)) for _ in range(3)]
    return nn.Sequential(*(own for pair in layers for own in pair))


def by_whole_runs(model, samples, groups):
    """The same method, with no output kept and no block left out."""
    for names in groups:
        layers = [model.get_submodule(name) for name in names]
        inputs = {layer: [] for layer in layers}
        hooks = [
            layer.register_forward_pre_hook(
                lambda own, x, to=inputs: to[own].append(x[0].flatten(0, -2).clone())
            )
            for layer in layers
        ]
        for sample in samples:
            model(sample)
        for layer, hook in zip(layers, hooks, strict=True):
            hook.remove()
            weight = layer.weight if isinstance(layer, nn.Linear) else layer.weight.T
            weight.copy_(pruned(weight, sum(x.T @ x for x in inputs[layer]), 0.5))


@torch.no_grad()
@pytest.mark.parametrize("build", [llama, gpt2, in_place, Skips, TapsNextToLast, RunsInPieces])
def test_each_block_sees_the_outputs_of_the_pruned_ones_before_it(build, capsys):
    model = build()
    talks = build in (llama, gpt2)
    samples = [
        torch.randint(50, (2, 20 + i)) if talks else torch.randn(40 + i, 16) for i in range(3)
    ]
    wanted = copy.deepcopy(model).eval()
    names = prune(model, 0.5, calibration=iter(samples))
    groups = {}
    for name in names:
        groups.setdefault(isinstance(model, Skips) or tuple(name.split(".")[:3]), []).append(name)
    by_whole_runs(wanted, samples, groups.values())
    torch.testing.assert_close(model.state_dict(), wanted.state_dict(), rtol=0, atol=1e-3)
    assert model.training
    assert not any("forward" in vars(own) or own._forward_hooks for own in model.modules())
    assert f"{len(groups)}/{len(groups)}" in capsys.readouterr().err


def test_a_block_runs_three_times_for_each_sample():
    model, calls = llama().bfloat16(), []
    model.model.layers[0].mlp.register_forward_hook(lambda *_: calls.append(1))
    prune(model, 0.5, calibration=[{"input_ids": torch.randint(50, (1, 30))}] * 20, progress=False)
    assert 60 <= len(calls) <= 64


def test_a_layer_that_gets_no_input_is_a_warning():
    model = Skips()
    model.unused = nn.Linear(8, 8)
    with pytest.warns(bl.BandloomWarning, match="unused no input"):
        prune(model, 0.5, calibration=[(torch.randn(30, 16),)])
    assert model.unused.weight.count_nonzero() == 32


@pytest.mark.parametrize(
    ("calibration", "error", "cause"),
    [
        ([], ValueError, "empty"),
        (torch.ones(3, 16), TypeError, "in a list"),
        ([torch.ones(3, 16), torch.ones(3, 5)], RuntimeError, "shape"),
        ([torch.full((3, 16), torch.nan)], ValueError, "not finite"),
    ],
)
def test_bad_calibration_changes_nothing(calibration, error, cause):
    model = in_place()
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(error, match=cause):
        prune(model, 0.5, calibration=calibration)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
