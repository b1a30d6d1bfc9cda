"""Checkpoints that compressed-tensors 0.13.0 wrote. Its newest releases write no sparse ones."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from support import run, succeed

import bandloom as bl
from bandloom.torch import SparseLinear, load

STORED = Path(__file__).with_name("stored") / "compressed-tensors-0.13.0"
FORMATS = ["sparse-bitmask", "sparse-24-bitmask"]
LAYER = "model.layers.0.mlp.down_proj"


def assert_holds(model, format):
    assert isinstance(model.get_submodule(LAYER), SparseLinear)
    assert not hasattr(model.config, "quantization_config")
    wanted = load_file(STORED / f"{format}.dense.safetensors")
    torch.testing.assert_close(dict(model.state_dict()), wanted, rtol=0, atol=0)
    assert model(torch.arange(4)[None]).logits.isfinite().all()


@pytest.mark.parametrize("format", FORMATS)
def test_it_loads_as_it_is_and_packed(format, tmp_path):
    assert_holds(load(STORED / format), format)
    assert (
        "7 of 12 tensors packed"
        in succeed("sparse", "pack", STORED / format, tmp_path / "out").stdout
    )
    assert "quantization_config" not in (tmp_path / "out/config.json").read_text()
    assert_holds(load(tmp_path / "out"), format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_layer_may_be_spread_over_shards(format, tmp_path):
    tensors = load_file(STORED / format / "model.safetensors")
    files = {name: f"{i % 3}.safetensors" for i, name in enumerate(sorted(tensors))}
    for file in set(files.values()):
        save_file({name: tensors[name] for name in files if files[name] == file}, tmp_path / file)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    shutil.copy(STORED / format / "config.json", tmp_path)
    assert_holds(load(tmp_path), format)


def test_a_quantised_one_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match=r"quantised.*int-quantized"):
        load(STORED / "quantised")
    done = run("sparse", "pack", STORED / "quantised", tmp_path / "out")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "is quantised" in done.stderr
    alone = shutil.copy(STORED / "quantised/model.safetensors", tmp_path)
    with pytest.raises(ValueError, match="is quantised, with values of type I8"):
        bl.SparseMatrix.load(alone, name=f"{LAYER}.weight")


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("compressed", lambda values: values[1:], "more bits"),
        ("bitmask", lambda mask: mask[1:], "must be U8 of shape"),
        ("shape", lambda shape: -shape, "shape"),
    ],
)
def test_parts_that_disagree_are_an_error(part, change, cause, tmp_path):
    tensors = load_file(STORED / "sparse-bitmask/model.safetensors")
    tensors[f"{LAYER}.{part}"] = change(tensors[f"{LAYER}.{part}"]).clone()
    save_file(tensors, tmp_path / "bad.safetensors")
    with pytest.raises(ValueError, match=cause):
        bl.SparseMatrix.load(tmp_path / "bad.safetensors", name=f"{LAYER}.weight")


def test_other_quantised_models_are_refused_too(tmp_path):
    folder = shutil.copytree(STORED / "sparse-bitmask", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    for change, cause in [
        ({"quantization_config": {"quant_method": "fp8"}}, "quantised, by fp8"),
        ({"limit": float("inf")}, "not strict JSON"),
    ]:
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(ValueError, match=cause):
            load(folder)
