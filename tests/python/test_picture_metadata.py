import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin
from support import converted, resized, succeed

import bandloom as bl

FORMATS = ["png", "jpg", "webp", "tif"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
Tag = ExifTags.Base


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_and_turns_no_more(picture, extension, orientation):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    picture.save(name := f"in.{extension}", exif=exif)
    picture.save(plain := f"plain.{extension}")
    stored = Image.open(plain).convert("RGB")
    stored.getexif()[Tag.Orientation] = orientation
    result = converted("upscale", name, "out.png", "--restore", 0)
    assert np.array_equal(result, bl.upscale(np.asarray(ImageOps.exif_transpose(stored))))
    assert result.getexif().get(Tag.Orientation, 1) == 1


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_the_profile_and_exif_are_kept_and_updated(picture, source, target):
    exif = Image.Exif()
    exif.update({Tag.Make: "A camera", Tag.XResolution: 150, Tag.YResolution: 150})
    exif[Tag.ResolutionUnit] = 2
    exif[ExifTags.IFD.Exif] = {Tag.ExifImageWidth: 80, Tag.ExifImageHeight: 60, Tag.FNumber: 2.5}
    picture.save(f"in.{source}", icc_profile=PROFILE, exif=exif.tobytes(), dpi=(150, 150))
    succeed("resize", f"in.{source}", f"out.{target}", "--scale", 2)
    with Image.open(f"out.{target}") as result:
        assert result.info["icc_profile"] == PROFILE
        tags = result.getexif()
        details = tags.get_ifd(ExifTags.IFD.Exif)
    assert (tags[Tag.Make], details[Tag.FNumber]) == ("A camera", 2.5)
    assert (details[Tag.ExifImageWidth], details[Tag.ExifImageHeight]) == (160, 120)
    assert source == "tif" or float(tags[Tag.XResolution]) == pytest.approx(300, abs=0.1)
    assert target == "webp" or result.info["dpi"] == pytest.approx((300, 300), abs=0.1)


def test_strip_drops_it_all(picture):
    exif = Image.Exif()
    exif[Tag.Make] = "A camera"
    picture.save("in.jpg", icc_profile=PROFILE, exif=exif, xmp=b"<x>secret</x>", comment="secret")
    assert resized("in.jpg", "out.jpg", "--scale", 2).info["xmp"] == b"<x>secret</x>"
    result = resized("in.jpg", "out.jpg", "--scale", 2, "--strip")
    assert not {"exif", "icc_profile", "xmp", "comment"} & set(result.info)


def test_damaged_exif_does_not_stop_a_picture(picture):
    picture.save("in.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff" + b"\xff" * 30)
    assert "160x120" in succeed("resize", "in.jpg", "out.jpg", "--scale", 2).stdout


def test_a_profile_of_the_wrong_length_does_not_stop_a_picture(picture):
    picture.save("long.jpg", icc_profile=PROFILE + bytes(4))
    assert resized("long.jpg", "out.png", "--scale", 1).info["icc_profile"] == PROFILE
    picture.save("short.jpg", icc_profile=PROFILE[:-9])
    assert "damaged ICC profile" in succeed("upscale", "short.jpg", "other.png").stderr


@pytest.mark.parametrize("zipped", [False, True])
def test_exif_in_the_text_of_a_png(picture, zipped):
    exif, texts = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({Tag.Orientation: 6, Tag.Make: "A camera"})
    data = exif.tobytes()
    texts.add_text("Raw profile type exif", f"\nexif\n{len(data):8}\n{data.hex()}\n", zipped)
    picture.save("in.png", pnginfo=texts)
    result = resized("in.png", "out.jpg", "--scale", 1)
    assert (result.size, result.getexif()[Tag.Make]) == ((60, 80), "A camera")


def test_other_copies_of_the_dpi_are_updated(picture):
    resource = b"Photoshop 3.0\08BIM\x03\xed\0\0\0\0\0\x10" + b"\0\x48\0\0\0\1\0\1" * 2
    segment = b"\xff\xed" + (len(resource) + 2).to_bytes(2, "big") + resource
    picture.save("in.jpg", dpi=(72, 72), xmp=b'<x tiff:XResolution="72/1"/>', extra=segment)
    info = resized("in.jpg", "out.jpg", "--scale", 2).info
    assert info["xmp"] == b'<x tiff:XResolution="14400/100"/>'
    assert info["photoshop"][0x03ED]["YResolution"] == 144
