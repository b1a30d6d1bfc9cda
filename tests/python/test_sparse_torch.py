import copy
import gc
import os
import pickle
import weakref
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import save_file
from support import run
from torch import nn
from torch.nn.utils import prune

import bandloom as bl
import bandloom.torch as blt

TOKENS = torch.arange(24).view(2, 12)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def llama():
    sizes = {"hidden_size": 32, "intermediate_size": 80, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=50, num_hidden_layers=2, **sizes)
    return transformers.LlamaForCausalLM(config).eval()


def gpt2():
    config = transformers.GPT2Config(vocab_size=50, n_embd=32, n_layer=2, n_head=4)
    return transformers.GPT2LMHeadModel(config).eval()


def perceptron():
    return nn.Sequential(nn.Linear(20, 30), nn.ReLU(), nn.Linear(30, 8, bias=False))


def dense_and_sparse(build, sparsity=0.6):
    dense = build()
    blt.prune(dense, sparsity)
    sparse = copy.deepcopy(dense)
    blt.accelerate(sparse)
    return dense, sparse


def sparse_layers(model):
    return [name for name, layer in model.named_modules() if isinstance(layer, blt.SparseLinear)]


@pytest.mark.parametrize(("build", "count"), [(llama, 15), (gpt2, 8)])
@pytest.mark.parametrize("sparsity", [0.5, "2:4"])
def test_a_language_model_keeps_its_numbers(build, count, sparsity):
    dense, sparse = dense_and_sparse(build, sparsity)
    assert len(sparse_layers(sparse)) == count
    torch.testing.assert_close(sparse(TOKENS).logits, dense(TOKENS).logits)
    options = {"max_new_tokens": 5, "do_sample": False, "pad_token_id": 49}
    assert torch.equal(sparse.generate(TOKENS, **options), dense.generate(TOKENS, **options))


@pytest.mark.parametrize("build", [llama, gpt2])
def test_the_state_dict_goes_both_ways(build):
    dense, sparse = dense_and_sparse(build)
    assert list(sparse.state_dict()) == list(dense.state_dict())
    torch.testing.assert_close(sparse.state_dict(), dense.state_dict(), rtol=0, atol=0)
    other, _ = dense_and_sparse(build, 0.8)
    sparse.load_state_dict(other.state_dict())
    torch.testing.assert_close(sparse(TOKENS).logits, other(TOKENS).logits)


def test_dense_weights_are_freed_and_unpruned_layers_stay():
    model = perceptron()
    assert blt.prune(model, 0.7, skip=["2"]) == ["0"]
    weight = weakref.ref(model[0].weight)
    assert blt.accelerate(model).layers == {"0": "Linear"}
    gc.collect()
    assert weight() is None
    assert type(model[2]) is nn.Linear


def test_tied_weights_stay_tied():
    model = nn.Sequential(nn.Embedding(9, 9), *(nn.Linear(9, 9) for _ in range(3)))
    model[2].weight, model[3].weight = model[1].weight, model[0].weight
    for layer in model[:2]:
        bl.prune(layer.weight.detach(), 0.6, out=layer.weight.detach())
    blt.accelerate(model)
    assert model[3].weight is model[0].weight
    for tied in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.half()):
        tied.load_state_dict(model.state_dict())
        assert tied[1].matrix is tied[2].matrix


def test_gradients_reach_the_input_and_the_bias():
    x = torch.randn(3, 4, 20, requires_grad=True)
    gradients = [
        torch.autograd.grad(model(x).square().sum(), [x, model[0].bias])
        for model in dense_and_sparse(perceptron)
    ]
    torch.testing.assert_close(*gradients)


def test_types_follow_to_and_autocast():
    dense, sparse = dense_and_sparse(perceptron)
    x = torch.randn(5, 20)
    with torch.autocast("cpu"):
        assert sparse(x).dtype == torch.bfloat16
    assert sparse.bfloat16()[0].matrix.dtype == "bfloat16"
    torch.testing.assert_close(sparse(x.bfloat16()).float(), dense(x), atol=0.02, rtol=0.02)
    with pytest.raises(TypeError, match="float64"):
        sparse.double()


def test_the_weight_can_be_read_but_not_written():
    dense, sparse = dense_and_sparse(perceptron)
    assert torch.equal(sparse[0].weight + 0, dense[0].weight)
    with pytest.raises(RuntimeError, match="packed"):
        sparse[0].weight.data.zero_()


@torch.no_grad()
def test_a_fused_transformer_layer_and_compile_keep_their_numbers():
    dense, sparse = dense_and_sparse(
        lambda: nn.TransformerEncoderLayer(16, 2, 40, batch_first=True).eval()
    )
    x = torch.randn(2, 5, 16)
    assert sparse_layers(sparse) == ["linear1", "linear2"]
    torch.testing.assert_close(sparse(x), dense(x))
    torch.testing.assert_close(torch.compile(sparse, backend="aot_eager")(x), dense(x))


@pytest.mark.usefixtures("in_an_empty_folder")
@pytest.mark.parametrize("build", [llama, gpt2])
def test_a_sharded_checkpoint_is_packed_and_loaded(build):
    dense, sparse = dense_and_sparse(build)
    dense.save_pretrained("dense", max_shard_size="30KB")
    assert len(list(Path("dense").glob("*.safetensors"))) > 2
    assert run("sparse", "pack", "dense", "packed").returncode == 0
    assert f"{len(sparse_layers(sparse))} of" in run("sparse", "info", "packed").stdout
    for loaded in (blt.load("packed"), blt.load("packed", build), blt.load("packed", build())):
        assert sparse_layers(loaded) == sparse_layers(sparse)
        assert torch.equal(loaded(TOKENS).logits, sparse(TOKENS).logits)
        assert len(list(loaded.parameters())) == len(list(sparse.parameters()))
    assert blt.load("packed", dtype=torch.bfloat16)(TOKENS).logits.dtype == torch.bfloat16
    assert "not an empty folder" in run("sparse", "pack", "dense", "packed").stderr

    next(Path("dense").glob("*00002-of*")).write_bytes(b"")
    assert "00002-of" in run("sparse", "pack", "dense", "again").stderr
    assert sorted(os.listdir()) == ["dense", "packed"]


@pytest.mark.usefixtures("in_an_empty_folder")
def test_a_checkpoint_that_does_not_fit_leaves_the_model_alone():
    save_file(dense_and_sparse(perceptron)[0].state_dict(), "dense.safetensors")
    assert run("sparse", "pack", "dense.safetensors", "packed.safetensors").returncode == 0
    model = nn.Sequential(nn.Linear(20, 30), nn.ReLU(), nn.Linear(30, 9))
    with pytest.raises(ValueError, match=r"'2.weight' has shape \(8, 30\)"):
        blt.load("packed.safetensors", model)
    assert not sparse_layers(model)


def untied_llama():
    model = llama()
    model.config.tie_word_embeddings = True
    return model


def neox():
    sizes = {"hidden_size": 32, "intermediate_size": 80, "num_attention_heads": 4}
    config = transformers.GPTNeoXConfig(vocab_size=50, num_hidden_layers=1, **sizes)
    return transformers.GPTNeoXForCausalLM(config).eval()


def xglm():
    config = transformers.XGLMConfig(vocab_size=50, d_model=32, ffn_dim=64, num_layers=1)
    return transformers.XGLMForCausalLM(config).bfloat16().eval()


@pytest.mark.usefixtures("in_an_empty_folder")
@pytest.mark.parametrize("build", [untied_llama, neox, xglm])
def test_untied_renamed_and_narrow_checkpoints_keep_their_numbers(build):
    dense, sparse = dense_and_sparse(build)
    dense.save_pretrained("dense")
    Path("dense/source.spm").write_text("a tokenizer")
    assert run("sparse", "pack", "dense", "packed").returncode == 0
    assert Path("packed/source.spm").exists()
    torch.testing.assert_close(blt.load("packed")(TOKENS).logits, sparse(TOKENS).logits)


def test_a_partly_pruned_encoder_takes_a_padded_batch():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 2).eval().requires_grad_(False), torch.rand(2, 3, 16)
    blt.prune(model, 0.7, skip=["layers.0"])
    mask = torch.tensor([[False, False, False], [False, False, True]])
    golden = model(x, src_key_padding_mask=mask)
    blt.accelerate(model)
    torch.testing.assert_close(model(x, src_key_padding_mask=mask)[0], golden[0])


def test_a_layer_that_stays_dense_is_reported():
    model = perceptron()
    prune.l1_unstructured(model[0], "weight", 0.8)
    assert "0: left dense; call torch.nn.utils.prune.remove" in str(blt.accelerate(model))


def test_a_view_of_the_weight_cannot_be_written():
    layer = blt.SparseLinear(torch.eye(4))
    assert layer.weight.T[1].tolist() == [0, 1, 0, 0]
    with pytest.raises(RuntimeError, match="packed"):
        layer.weight.data[:2].zero_()


def test_accelerate_takes_a_number_of_tokens():
    layer, x = nn.Linear(1300, 700), torch.rand(20, 1300)
    blt.prune(layer, 0.85)
    wanted = layer(x)
    blt.accelerate(layer, tokens=20)
    assert layer.matrix.layout == "index_tiles"
    torch.testing.assert_close(layer(x), wanted)
