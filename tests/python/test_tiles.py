"""Models that keep their declared size, on larger pictures."""

from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, assert_matches
from PIL import Image
from support import largest_difference, scene, succeed

import bandloom as bl


def model_of(sides, scale=2, pads=1):
    """Its weights are the same for any sides."""
    graph = Graph()
    x = graph.Relu(graph.conv("x", 3, 8, pads=[pads] * 4))
    if scale == 1.5:
        x = graph.conv(x, 8, 8, 2, strides=[2, 2], pads=[0] * 4)
    factor = 3 if scale == 1.5 else scale
    y = graph.DepthToSpace(graph.conv(x, 8, 3 * factor**2, 1), blocksize=factor)
    model = graph.model(y, shape=[1, 3, *sides])
    model.metadata_props.add(key="bandloom.keeps_size", value="1")
    return model.SerializeToString()


def tiled(image, model, **options):
    with pytest.warns(bl.BandloomWarning, match="overlapping tiles"):
        return bl.upscale(image, model=bl.Model(model), **options)


@pytest.mark.parametrize("size", [(33, 32), (32, 57), (7, 100), (81, 1), (99, 131)])
@pytest.mark.parametrize(("scale", "pads"), [(1, 1), (2, 1), (3, 0)])
def test_tiles_leave_no_seam_where_the_model_looks_less_far(size, scale, pads):
    image = scene(*size) / np.float32(255)
    whole = bl.upscale(image, model=bl.Model(model_of("hw", scale, pads)))
    # A tile that is not full is mirrored at its end, where the whole picture has zeros.
    inner = np.s_[:-scale, :-scale]
    result = tiled(image, model_of((32, 32), scale, pads))
    assert result.shape == whole.shape
    np.testing.assert_allclose(result[inner], whole[inner], atol=1e-4)


def test_a_fractional_scale_and_a_free_side():
    image = scene(77, 131) / np.float32(255)
    whole = bl.upscale(image, model=bl.Model(model_of("hw", 1.5)))
    assert_matches(tiled(image, model_of(("h", 48), 1.5))[:-3, :-3], whole[:-3, :-3])


@pytest.mark.parametrize("side", [1, 3, 4, 9])
def test_the_weights_of_a_blend_add_up_to_1(side):
    graph, image = Graph(), scene(21, 23)
    model = graph.model(graph.Resize("x", None, [1.0, 1, 3, 3]), shape=[1, 3, side, side])
    model.metadata_props.add(key="bandloom.keeps_size", value="1")
    assert np.array_equal(tiled(image, model.SerializeToString()), image.repeat(3, 0).repeat(3, 1))


def test_tiles_that_disagree_are_blended():
    graph = Graph()
    y = graph.Add(graph.Mul("x", 0.0), graph.GlobalAveragePool("x"))
    model = graph.model(y, shape=[1, 1, 128, 128])
    model.metadata_props.add(key="bandloom.keeps_size", value="1")
    ramp = np.tile(np.linspace(0, 1, 224, dtype=np.float32), (128, 1))
    row = tiled(ramp, model.SerializeToString())[0]
    np.testing.assert_allclose(
        row[[0, 103, 120, 223]], [ramp[0, :128].mean()] * 2 + [ramp[0, 96:].mean()] * 2, 1e-5
    )
    assert np.diff(row).max() < (row[-1] - row[0]) / 15


@pytest.mark.usefixtures("in_an_empty_folder")
def test_the_program_tiles_with_alpha_and_another_scale():
    Path("fixed.onnx").write_bytes(model_of((32, 32)))
    Image.fromarray(image := scene(70, 90, 4)).save("in.png")
    said = succeed("upscale", "in.png", "out.png", "--model", "fixed.onnx", "--scale", 3).stderr
    assert said.count("overlapping tiles of 32x32") == 1
    expected = tiled(image, model_of((32, 32)), scale=3)
    assert expected.shape == (210, 270, 4)
    assert largest_difference(Image.open("out.png"), expected) == 0
