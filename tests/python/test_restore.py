"""The restoring models, and the strength that is chosen for them."""

import io
import re
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
import samples
from graphs import assert_matches, psnr
from PIL import Image, ImageDraw
from support import ROOT, converted, run, scene, succeed

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture(scope="module")
def photo():
    return np.asarray(Image.open(samples.PHOTOS / "astronaut.png").reduce(2))


def compressed(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def noisy(image, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, (*image.shape[:2], 1))
    return (image + noise).round().clip(0, 255).astype(np.uint8)


def strength_of_quality(quality):
    """As in models/damage.py."""
    return 0.53 * (50 / quality if quality < 50 else (100 - quality) / 50) ** 0.45


def chosen_for(path, *arguments):
    report = succeed("upscale", path, "out.png", "--force", *arguments).stdout
    return float(re.search(r"restore ([\d.]+),", report)[1])


@pytest.mark.parametrize("scale", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(30, 44), (31, 37)])
def test_the_restoring_models_are_the_file(isa, scale, size):
    image = compressed(scene(*size), 40) / np.float32(255)
    inputs = {"input": image.transpose(2, 0, 1)[None].copy(), "strength": np.array(0.62, "f")}
    options = ort.SessionOptions()
    options.log_severity_level = 4
    session = ort.InferenceSession(ROOT / "models/restore.onnx", options)
    expected = session.run([f"x{scale}"], inputs)[0][0].transpose(1, 2, 0)
    assert_matches(bl.upscale(image, scale, restore=0.62), expected)
    for precision in ("int8", "bf16"):
        assert psnr(bl.upscale(image, scale, restore=0.62, precision=precision), expected, 1) > 42


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize("scale", [1, 2, 3, 4])
def test_flat_colours_stay_flat_at_every_strength(scale, precision):
    for strength, colour in [(0.01, (0, 0, 0)), (0.37, (255, 255, 255)), (1, (90, 160, 230))]:
        image = np.full((23, 18, 3), colour, np.uint8)
        assert np.all(bl.upscale(image, scale, restore=strength, precision=precision) == colour)


def test_strength_0_changes_nothing(photo):
    image = compressed(photo[:64, :64], 50)
    assert np.array_equal(bl.upscale(image, restore=0), bl.upscale(image))


@pytest.mark.parametrize("shape", [(1, 1), (5, 1, 1), (2, 9, 2), (17, 16, 3), (20, 33, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("restore", ["auto", 0.5])
def test_shapes_and_types_are_kept(shape, dtype, restore):
    value = 100 if np.issubdtype(dtype, np.integer) else 0.5
    result = bl.upscale(np.full(shape, value, dtype), restore=restore)
    assert (result.shape, result.dtype) == ((2 * shape[0], 2 * shape[1], *shape[2:]), dtype)
    np.testing.assert_allclose(result, value, rtol=0.01)


@pytest.mark.parametrize(("damage", "amount", "gain"), [(compressed, 40, 0.8), (noisy, 8, 2.5)])
def test_a_scale_of_1_only_cleans(photo, damage, amount, gain):
    image = damage(photo, amount)
    assert psnr(bl.upscale(image, 1, restore="auto"), photo, 255) > psnr(image, photo, 255) + gain


def test_another_model_gets_a_cleaned_picture(photo):
    image = compressed(photo[:50, :70], 50) / np.float32(255)
    expected = bl.upscale(bl.upscale(image, 1, restore=0.5), model="fast")
    assert_matches(bl.upscale(image, restore=0.5, model="fast"), expected)


@pytest.mark.parametrize("quality", [30, 50, 75, 85])
def test_the_grid_of_a_jpeg_is_found_in_its_pixels(photo, quality):
    image = compressed(photo, quality)
    for view in (image, image[3:, 5:], image / np.float32(255)):
        assert bl.restore_strength(view) == pytest.approx(strength_of_quality(quality), abs=0.05)


@pytest.mark.parametrize("sigma", [3, 6, 9])
def test_noise_is_measured(sigma):
    assert bl.restore_strength(noisy(scene(200, 300), sigma)) == pytest.approx(sigma / 10, abs=0.1)


@pytest.mark.parametrize("level", [0, 255])
def test_clipped_areas_do_not_hide_noise(level):
    image = noisy(scene(200, 300), 7)
    image[:60] = level
    assert bl.restore_strength(image) == pytest.approx(0.7, abs=0.1)


def test_cleaning_a_clean_picture_changes_nothing(photo):
    assert np.array_equal(bl.upscale(photo, 1, restore="auto"), photo)
    Image.fromarray(photo).save("in.png")
    assert np.array_equal(converted("upscale", "in.png", "out.png", "--scale", 1), photo)


@pytest.mark.parametrize("quality", [50, 85])
def test_texture_without_a_flat_place_is_not_taken_for_noise(quality):
    gravel = np.asarray(Image.open(samples.PHOTOS / "gravel.png").reduce(2))
    assert bl.restore_strength(gravel) == 0
    assert bl.restore_strength(compressed(gravel, quality)) < strength_of_quality(quality) + 0.05


def test_clean_pictures_are_left_alone(photo):
    page = Image.new("L", (400, 200), 255)
    for y in range(0, 200, 16):
        ImageDraw.Draw(page).text((8, y), "Pack my box with five dozen liquor jugs. " * 2, 0)
    stripes = (255 * (np.indices((96, 96))[1] // 3 % 2)).astype(np.uint8)
    for image in (photo, scene(90, 120), np.asarray(page), stripes, np.full((40, 40), np.nan)):
        assert bl.restore_strength(image) == 0


@pytest.mark.parametrize("name", ["in.jpg", "in.webp"])
@pytest.mark.parametrize("quality", [35, 75, 90])
def test_the_program_goes_by_the_file(photo, name, quality):
    Image.fromarray(photo).save(name, quality=quality)
    strength = chosen_for(name)
    assert strength == pytest.approx(strength_of_quality(quality), abs=0.08)
    expected = bl.upscale(np.asarray(Image.open(name)), restore=strength)
    assert np.array_equal(Image.open("out.png"), expected)


def test_a_finer_copy_of_a_coarse_jpeg_is_still_coarse(photo):
    Image.fromarray(compressed(photo, 40)).save("in.jpg", quality=97)
    assert chosen_for("in.jpg") == pytest.approx(strength_of_quality(40), abs=0.06)


def test_a_named_model_restores_only_on_request(photo):
    Image.fromarray(photo[:64]).save("in.jpg", quality=50)
    image = np.asarray(Image.open("in.jpg"))
    assert np.array_equal(
        converted("upscale", "in.jpg", "out.png", "--model", "x2"), bl.upscale(image)
    )
    assert chosen_for("in.jpg", "--model", "x2", "--restore", "auto") > 0.5
    assert chosen_for("in.jpg", "--restore", 0.25) == 0.25
    Image.fromarray(photo).save("in.webp", lossless=True)
    assert chosen_for("in.webp") == 0


def test_a_picture_beyond_the_rows_that_are_judged_has_no_seam():
    Image.fromarray(np.tile(scene(100, 40, 1)[..., 0], (11, 100))).save("in.png")
    assert chosen_for("in.png", "--scale", 0.25, "--model", "fast", "--restore", "auto") == 0
    expected = bl.upscale(np.asarray(Image.open("in.png")), 0.25, model="fast")
    assert np.array_equal(Image.open("out.png"), expected)


def test_a_folder_names_the_pictures_that_are_restored(photo):
    Path("in").mkdir()
    for name in ("clean.png", "coarse.jpg"):
        Image.fromarray(photo).save(f"in/{name}", quality=50)
    said = succeed("upscale", "in", "out").stderr
    assert "coarse.jpg: restore 0.5" in said
    assert "clean" not in said


@pytest.mark.parametrize("text", ["", "2", "-0.1", "nan", "0.5x", "full"])
def test_a_wrong_strength_is_named(picture, text):
    result = run("upscale", "in.png", "out.png", "--restore", text)
    assert result.returncode == 2
    assert "--restore" in result.stderr
