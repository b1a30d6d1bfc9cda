import numpy as np
import pytest
import torch
import transformers
from encoded import by_pillow, encoded

import bandloom as bl

SIZES = [(203, 317), (411, 150), (77, 77), (31, 640)]
FILES = [
    encoded(kind, size)
    for kind, size in zip(["4:2:0", "progressive", "grey", "4:4:4"], SIZES, strict=True)
]
SETTINGS = [
    ("ViT", {}),
    ("ViT", {"do_normalize": False, "resample": 3, "size": {"height": 50, "width": 70}}),
    ("ViT", {"do_normalize": False, "do_rescale": False}),
    ("CLIP", {}),
    ("CLIP", {"size": {"shortest_edge": 61}, "crop_size": {"height": 64, "width": 90}}),
    ("Siglip", {}),
    ("Bit", {"size": {"shortest_edge": 256}}),
    ("Detr", {}),
    (
        "Detr",
        {"size": {"max_height": 90, "max_width": 120}, "pad_size": {"height": 90, "width": 128}},
    ),
    ("Qwen2VL", {"size": {"shortest_edge": 100 * 100, "longest_edge": 240 * 240}}),
]


@pytest.mark.parametrize("suffix", ["", "Pil"])
@pytest.mark.parametrize(("kind", "settings"), SETTINGS)
def test_it_gives_the_processors_dict_level_for_level(kind, settings, suffix):
    processor = getattr(transformers, f"{kind}ImageProcessor{suffix}")(**settings)
    wanted = dict(processor([by_pillow(data) for data in FILES], return_tensors="pt"))
    found = bl.Preprocessor.from_transformers(processor)(FILES, return_tensors="pt")
    torch.testing.assert_close(
        found, wanted, rtol=0, atol=2e-6, check_dtype=settings.get("do_rescale", True)
    )


def test_a_folder_and_every_form_of_one_image(tmp_path):
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 230})
    processor.save_pretrained(tmp_path)
    ours = bl.Preprocessor.from_transformers(tmp_path)
    pixels = np.array(by_pillow(FILES[0]))
    wanted = processor(pixels, return_tensors="np")["pixel_values"]
    for form in (FILES[0], by_pillow(FILES[0]), pixels, torch.from_numpy(pixels).permute(2, 0, 1)):
        np.testing.assert_allclose(ours(form)["pixel_values"], wanted, rtol=0, atol=2e-6)


def test_it_refuses_what_it_does_not_know():
    with pytest.raises(ValueError, match="do_flip_channel_order"):
        bl.Preprocessor.from_transformers(
            transformers.ViTImageProcessor(do_flip_channel_order=True)
        )
    with pytest.raises(ValueError, match="ConvNext"):
        bl.Preprocessor.from_transformers(transformers.ConvNextImageProcessor())
