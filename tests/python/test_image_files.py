"""`read_image` and `preprocess` on paths and encoded bytes, and what training adds."""

import io

import cv2
import numpy as np
import pytest
import tifffile
import torch
from encoded import KINDS, PHOTO, by_pillow, encoded
from PIL import Image, ImageOps
from torchvision.transforms import functional
from torchvision.transforms.v2 import functional as functional_v2

import bandloom as bl

pytestmark = pytest.mark.filterwarnings("ignore:Palette images")
LEVELS = {"out_dtype": "uint8", "layout": "nhwc", "like": "torchvision"}


def random_box(random, size):
    height, width = (int(random.integers(1, side + 1)) for side in size)
    return (
        random.integers(size[0] - height + 1),
        random.integers(size[1] - width + 1),
        height,
        width,
    )


def check_random_boxes(data, random, count=12):
    picture = by_pillow(data)
    boxes = [random_box(random, picture.size[::-1]) for _ in range(count)]
    flips = random.random(count) < 0.5
    size = random.integers(1, 60, 2).tolist()
    batch = bl.preprocess([data] * count, size, boxes=boxes, flips=flips, **LEVELS)
    for found, box, flip in zip(batch, boxes, flips, strict=True):
        wanted = np.asarray(functional.resized_crop(picture, *box, size))
        np.testing.assert_array_equal(found, wanted[:, ::-1] if flip else wanted, str(box))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L"])
@pytest.mark.parametrize("kind", KINDS)
def test_read_image_gives_pillows_levels(kind, mode):
    data = encoded(kind)
    np.testing.assert_array_equal(bl.read_image(data, mode).squeeze(), by_pillow(data, mode))


@pytest.mark.parametrize("size", [(1, 1), (3, 5), (17, 33), (203, 317), (64, 48)])
@pytest.mark.parametrize("kind", KINDS)
def test_random_boxes_match_torchvision(kind, size):
    check_random_boxes(encoded(kind, size), np.random.default_rng(size))


@pytest.mark.parametrize("sampling", ["411", "440", "420"])
@pytest.mark.parametrize("progressive", [0, 1])
def test_the_rarer_subsamplings_and_many_boxes(sampling, progressive):
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive]
    data = cv2.imencode(".jpg", np.asarray(by_pillow(encoded("tiff", (83, 101)))), options)[1]
    check_random_boxes(data.tobytes(), np.random.default_rng(0), 400)


@pytest.mark.parametrize("kind", ["4:2:0", "alpha", "grey", "webp"])
def test_a_large_file_flows_through_in_pieces(kind):
    data = encoded(kind, (1300, 1700))
    wanted = functional.center_crop(functional.resize(by_pillow(data), 256), 224)
    np.testing.assert_array_equal(bl.preprocess([data], 256, crop=224, **LEVELS)[0], wanted)


def test_every_form_of_a_source_in_one_batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = encoded()
    for name in ("-", "caf\udce9.jpg"):
        (tmp_path / name).write_bytes(data)
    forms = [data, bytearray(data), memoryview(data), "-", tmp_path / "caf\udce9.jpg"]
    forms += [torch.tensor(list(data), dtype=torch.uint8), by_pillow(data), bl.read_image("-")]
    batch = bl.preprocess(forms, 64, crop=48, mean=0.5, std=0.2)
    assert (batch == batch[-1]).all()
    with pytest.raises(TypeError, match="put one image in a list"):
        bl.preprocess("-", 64)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_an_option(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    data = encoded(size=(403, 517), exif=exif)
    turned = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    np.testing.assert_array_equal(bl.read_image(data), by_pillow(data))
    np.testing.assert_array_equal(bl.read_image(data, upright=True), turned)
    options = {"size": (31, 29), "boxes": [(30, 50, 370, 350)], **LEVELS}
    exact = bl.preprocess([data], upright=True, **options)
    np.testing.assert_array_equal(exact, bl.preprocess([turned], **options))
    fast = bl.preprocess([data], upright=True, decode="fast", **options)
    moved = bl.preprocess([turned], **options | {"boxes": [(32, 52, 370, 350)]})
    assert 0 < np.abs(fast - exact.astype(int)).mean() < np.abs(moved - exact.astype(int)).mean()


def test_fast_decoding_leaves_a_small_ratio_and_nearest_alone():
    for options in [{"size": 128}, {"size": 16, "filter": "nearest"}]:
        fast, exact = (
            bl.preprocess([encoded()], decode=how, **options) for how in ("fast", "exact")
        )
        np.testing.assert_array_equal(fast, exact)


def test_without_a_mode_a_file_keeps_its_depth():
    values = np.arange(0, 60000, 1000, np.uint16).reshape(6, 10)
    Image.fromarray(values).save(file := io.BytesIO(), "PNG")
    np.testing.assert_array_equal(bl.read_image(file.getvalue(), None)[..., 0], values)
    np.testing.assert_array_equal(bl.read_image(file.getvalue())[..., 1], values >> 8)


def test_a_bad_file_is_named_with_its_index(tmp_path):
    (cut := tmp_path / "cut.jpg").write_bytes(encoded()[:3000])
    with pytest.raises(ValueError, match=r"image 1: cannot read .*cut\.jpg.*cut short"):
        bl.preprocess([encoded(), cut], (8, 8))
    with pytest.raises(FileNotFoundError, match=r"image 2: cannot read .*none\.jpg"):
        bl.preprocess([encoded(), encoded(), tmp_path / "none.jpg"], (8, 8))
    with pytest.raises(ValueError, match=r"image 0: .*max_pixels"):
        bl.preprocess([encoded()], (8, 8), max_pixels=100)
    with pytest.raises(ValueError, match="the box of image 0"):
        bl.preprocess([encoded()], (8, 8), boxes=[(200, 0, 4, 4)])


def test_bad_files_are_skipped_and_reported_on_request():
    good = [encoded(seed=seed) for seed in (0, 1)]
    files = [b"", good[0], good[0][:3000], b"no picture", good[1]]
    labels = [np.full((203, 317), i) for i in range(5)]
    reported = {}
    batch, maps = bl.preprocess(files, 32, labels=labels, on_error=reported.__setitem__)
    np.testing.assert_array_equal(batch, bl.preprocess(good, 32))
    assert maps[:, 0, 0].tolist() == [1, 4]
    assert list(reported) == [0, 2, 3]
    assert "image 0: cannot read the 0 bytes: the file is empty" in str(reported[0])
    assert bl.preprocess([b""], (4, 6), on_error=reported.__setitem__).shape == (0, 3, 4, 6)


@pytest.mark.parametrize("filter", ["linear", "cubic", "nearest-exact"])
def test_tensors_with_their_channels_first_match_torchvision_v2(filter):
    random = np.random.default_rng(0)
    mode = functional.InterpolationMode(filter if "-" in filter else f"bi{filter}")
    for _ in range(60):
        x = torch.from_numpy(random.integers(0, 256, (3, *random.integers(5, 300, 2)), np.uint8))
        size = random.integers(2, 200, 2).tolist()
        options = {"like": "torchvision-tensor", "input_layout": "chw", "out_dtype": torch.uint8}
        found = bl.preprocess([x], size, filter=filter, **options)
        assert torch.equal(found[0], functional_v2.resize(x, size, mode))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float32])
def test_labels_follow_their_image_and_keep_their_values(dtype):
    indices = np.random.default_rng(0).integers(0, 100, PHOTO.size[::-1], np.uint8)
    box = (13, 40, 301, 222)
    options = {"crop": (64, 70), "boxes": [box], "flips": [(True, True)], "like": "torchvision"}
    _, maps = bl.preprocess(
        [PHOTO], (64, 50), labels=[indices.astype(dtype)], label_fill=255, **options
    )
    nearest = functional.InterpolationMode.NEAREST
    wanted = functional.resized_crop(Image.fromarray(indices), *box, [64, 50], nearest)
    assert maps.dtype == dtype
    wanted = np.pad(wanted, [(0, 0), (10, 10)], constant_values=255)
    np.testing.assert_array_equal(maps[0], wanted[::-1, ::-1])


def test_a_label_file_gives_the_indices_of_its_palette():
    data = encoded("palette")
    _, maps = bl.preprocess([encoded()], (203, 317), labels=[data])
    np.testing.assert_array_equal(maps[0], Image.open(io.BytesIO(data)))
    with pytest.raises(ValueError, match="label 0 has shape"):
        bl.preprocess([encoded()], 8, labels=[np.zeros((3, 3))])
    with pytest.raises(ValueError, match="cannot hold"):
        bl.preprocess([encoded()], 8, labels=[data], label_fill=-1)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.uint32])
def test_a_tiff_keeps_the_values_of_its_integers(dtype):
    values = np.array([[np.iinfo(dtype).min and -1, 1, 100]], dtype)
    tifffile.imwrite(file := io.BytesIO(), values)
    np.testing.assert_array_equal(bl.read_image(file.getvalue(), None)[..., 0], values, strict=True)


@pytest.mark.parametrize("mode", ["1", "P", "L"])
def test_a_tiff_of_labels_keeps_its_classes(mode):
    classes = np.arange(48, dtype=np.uint8).reshape(6, 8) % (2 if mode == "1" else 7)
    label = Image.fromarray(classes.astype(bool) if mode == "1" else classes)
    if mode == "P":
        label.putpalette(range(200, 221))
    label.save(file := io.BytesIO(), "TIFF")
    _, maps = bl.preprocess([np.zeros((6, 8, 3), np.uint8)], (6, 8), labels=[file.getvalue()])
    np.testing.assert_array_equal(maps[0], classes)
