"""Whatever a picture file loses is a warning, and no metadata outlives what it describes."""

import io
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import png
import pytest
import samples
import tifffile
from PIL import ExifTags, Image
from support import largest_difference, resized, run, succeed

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def warnings_of(source, target, *arguments, scale=2):
    return succeed("resize", source, target, "--force", "--scale", scale, *arguments).stderr


@pytest.mark.parametrize(
    "layout", [{}, {"rowsperstrip": 16}, {"tile": (64, 64)}, {"planarconfig": "separate"}]
)
def test_damage_in_a_deflated_tiff_is_an_error(layout):
    pixels = np.asarray(Image.open(samples.PHOTOS / "astronaut.png"))[:256, :256]
    stored = pixels.transpose(2, 0, 1) if "planarconfig" in layout else pixels
    tifffile.imwrite("in.tif", stored, compression="zlib", photometric="rgb", **layout)
    assert np.array_equal(resized("in.tif", "good.png", "--scale", 1), pixels)
    data = Path("in.tif").read_bytes()
    for at in range(2000, len(data) - 2000, len(data) // 12):
        Path("bad.tif").write_bytes(data[:at] + bytes(512) + data[at + 512 :])
        result = run("resize", "bad.tif", "out.png", "--scale", 1)
        assert (result.returncode, "damaged" in result.stderr) == (1, True), at
        assert not Path("out.png").exists()


@pytest.mark.parametrize("dtype", ["i1", "i2", ">i2", "i4", "u4"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_signed_and_wide_samples_stay_in_tiff(dtype, channels, rng):
    limits = np.iinfo(dtype)
    pixels = rng.integers(max(limits.min, -99999), min(limits.max, 99999), (9, 11, *channels))
    tifffile.imwrite("in.tif", pixels.astype(dtype), photometric="rgb" if channels else None)
    warnings_of("in.tif", "same.tif", "--strip", scale=1)
    assert np.array_equal(tifffile.imread("same.tif"), pixels)
    warnings_of("in.tif", "out.tif")
    result = tifffile.imread("out.tif")
    assert result.dtype == np.dtype(dtype).newbyteorder("=")
    expected = bl.resize_image(pixels.astype("d"), (18, 22)).clip(limits.min, limits.max)
    assert largest_difference(result, expected) <= 1
    assert ("shifted up" if limits.bits < 32 else "outside 0 to 1") in warnings_of(
        "in.tif", "out.png"
    )


def write_geotiff(*tags, is_point=False):
    keys = [1, 1, 0, 2, 1024, 0, 1, 1, 1025, 0, 1, 1 + is_point]
    tags = [*tags, (34735, "H", len(keys), keys), (34737, "s", 0, "WGS 84|")]
    tifffile.imwrite("in.tif", np.arange(600, dtype="i2").reshape(20, 30), extratags=tags)


def corners_of(path):
    """On the ground, as GeoTIFF 1.1 defines them."""
    with tifffile.TiffFile(path) as file:
        tags, (height, width) = file.pages[0].tags, file.pages[0].shape
        values = {
            code: tags[code].value for code in (33550, 33922, 34264, 34735, 34737) if code in tags
        }
    assert values[34737] == "WGS 84|"
    places = np.array([[0, 0], [width, height], [width, 0]]) - 0.5 * (values[34735][-1] == 2)
    if 34264 in values:
        matrix = np.reshape(values[34264], (4, 4))
        return places @ matrix[:2, :2].T + matrix[:2, 3]
    return (places - values[33922][:2]) * values[33550][:2] * [1, -1] + values[33922][3:5]


@pytest.mark.parametrize("is_point", [False, True])
@pytest.mark.parametrize(
    "tags",
    [
        [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (2, 3, 0, 5e5, 4e6, 0))],
        [(34264, "d", 16, (30, 2, 0, 5e5, 3, -20, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1))],
    ],
)
def test_a_georeference_is_scaled_with_the_picture(tags, is_point):
    write_geotiff(*tags, is_point=is_point)
    assert succeed("resize", "in.tif", "out.tif", "--size", "45x7").stderr == ""
    np.testing.assert_allclose(corners_of("out.tif"), corners_of("in.tif"), rtol=1e-12)
    assert "no place for the georeference" in warnings_of("in.tif", "out.png")
    assert "georeference" in warnings_of("in.tif", "out.tif", "--strip")


def test_nodata_is_never_blended_in_silence():
    write_geotiff((42113, "s", 0, "-9999"))
    assert "nodata value, '-9999', is blended" in warnings_of("in.tif", "out.tif")
    assert "is blended" in succeed("upscale", "in.tif", "large.tif").stderr
    assert warnings_of("in.tif", "out.tif", "--filter", "nearest") == ""
    with tifffile.TiffFile("out.tif") as file:
        assert file.pages[0].tags[42113].value == "-9999"


def xmp_with(bindings, attributes, elements=""):
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" {bindings}
          xmp:Rating="4" {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


CONTAINER = (
    'xmlns:C="http://ns.google.com/photos/1.0/container/" '
    'xmlns:Item="http://ns.google.com/photos/1.0/container/item/" '
)
DIRECTORY = """<C:Directory><rdf:Seq><rdf:li rdf:parseType="Resource">
    <C:Item Item:Semantic="{}" Item:Length="99"/></rdf:li></rdf:Seq></C:Directory>"""
MOTION = xmp_with(
    CONTAINER + 'xmlns:Camera="http://ns.google.com/photos/1.0/camera/"',
    "Camera:MotionPhoto='1' Camera:MotionPhotoVersion = \"1\"",
    DIRECTORY.format("MotionPhoto"),
)
GAIN_MAP = xmp_with(
    CONTAINER + 'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"',
    'hdrgm:Version="1.0"',
    DIRECTORY.format("GainMap"),
)
VIDEO = b"\0\0\0\x18ftypmp42" + bytes(range(200))


@pytest.mark.parametrize("kind", ["motion", "bare motion", "gain map", "pages"])
def test_attachments_are_warned_of_unlisted_and_never_lost_for_good(picture, kind):
    name = "in.tif" if kind == "pages" else "in.jpg"
    if kind in {"gain map", "pages"}:
        format_ = "MPO" if kind == "gain map" else "TIFF"
        picture.save(name, format_, xmp=GAIN_MAP, save_all=True, append_images=[picture])
    else:
        picture.save(file := io.BytesIO(), "JPEG", xmp=MOTION if kind == "motion" else b"")
        Path(name).write_bytes(file.getvalue() + VIDEO)
    assert ("only its first" if kind == "pages" else "left out") in warnings_of(name, "out.jpg")
    if kind in {"motion", "gain map"}:
        xmp = Image.open("out.jpg").info["xmp"]
        ElementTree.fromstring(xmp)
        assert b'xmp:Rating="4"' in xmp
        assert not any(word in xmp for word in (b"Motion", b"hdrgm", b"Directory", b"google"))
    before = Path(name).read_bytes()
    Path("link").symlink_to(name)
    for target in (name, "link"):
        result = run("resize", name, target, "--scale", 2, "--force", "--format", "jpeg")
        assert (result.returncode, "lost for good" in result.stderr) == (1, True)
    assert Path(name).read_bytes() == before


def test_a_picture_with_only_a_preview_may_be_replaced(picture):
    picture.save(file := io.BytesIO(), "MPO", save_all=True, append_images=[picture])
    data = bytearray(file.getvalue())
    second = data.index(struct.pack("<L", 0x030000), data.index(b"\x02\xb0") + 16) + 16
    data[second : second + 4] = struct.pack("<L", 0x010001)
    Path("in.jpg").write_bytes(data)
    assert "such as a preview" in warnings_of("in.jpg", "in.jpg")


def save_with_chunks(picture, chunks):
    picture.save(file := io.BytesIO(), "PNG")
    head, *rest = png.Reader(bytes=file.getvalue()).chunks()
    with open("in.png", "wb") as out:
        png.write_chunks(out, [head, *chunks.items(), *rest])


ADOBE = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
SRGB = struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
GAMMA = struct.pack(">I", 45470)
PQ = {b"cICP": bytes([9, 16, 0, 1]), b"mDCV": bytes(range(24)), b"cLLI": bytes(range(8))}


@pytest.mark.parametrize("chunks", [{b"gAMA": GAMMA, b"cHRM": ADOBE}, PQ])
def test_the_colour_space_of_a_png_is_kept_or_warned_of(picture, chunks):
    save_with_chunks(picture, chunks)
    assert warnings_of("in.png", "out.png") == ""
    assert chunks.items() <= dict(png.Reader(bytes=Path("out.png").read_bytes()).chunks()).items()
    assert "no place for PNG's colour space" in warnings_of("in.png", "out.jpg")
    assert "colours may shift" in warnings_of("in.png", "out.png", "--strip")


def test_srgb_needs_no_warning(picture):
    save_with_chunks(picture, {b"gAMA": GAMMA, b"cHRM": SRGB, b"cICP": bytes([1, 13, 0, 1])})
    assert warnings_of("in.png", "out.jpg") + warnings_of("in.png", "out.png", "--strip") == ""


@pytest.mark.parametrize("index", ["R03", "R98"])
def test_a_cameras_adobe_rgb_is_kept_or_warned_of(picture, index):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {1: index}}
    picture.save("in.jpg", exif=exif)
    assert warnings_of("in.jpg", "out.jpg") == ""
    assert Image.open("out.jpg").getexif().get_ifd(ExifTags.IFD.Interop)[1] == index
    for arguments in (["out.png"], ["out.tif"], ["out.webp"], ["out.jpg", "--strip"]):
        assert ("colours may shift" in warnings_of("in.jpg", *arguments)) == (index == "R03")


def test_fields_that_tiff_does_not_carry_are_warned_of(picture):
    exif = Image.Exif()
    exif[ExifTags.Base.Rating] = 5
    for source, target in (("in.jpg", "out.tif"), ("in.tif", "out.jpg")):
        picture.save(source, exif=exif)
        assert "such as a rating" in warnings_of(source, target)


TIFF_SPACE = 'xmlns:tiff="http://ns.adobe.com/tiff/1.0/"'
TURNED = [
    xmp_with(TIFF_SPACE, 'tiff:Orientation="6"'),
    xmp_with(TIFF_SPACE, "", "<tiff:Orientation>6</tiff:Orientation>"),
    xmp_with(TIFF_SPACE.replace(":tiff", ":t"), "t:Orientation = '6'"),
]


@pytest.mark.parametrize("xmp", TURNED)
@pytest.mark.parametrize("where", ["jpg", "webp", "tif", "iTXt", "packed iTXt", "raw profile"])
def test_an_orientation_in_xmp_is_applied_once(picture, xmp, where):
    chunks = {
        "iTXt": {b"iTXt": b"XML:com.adobe.xmp\0\0\0en\0\0" + xmp},
        "packed iTXt": {b"iTXt": b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(xmp)},
        "raw profile": {
            b"zTXt": b"Raw profile type xmp\0\0"
            + zlib.compress(f"\nxmp\n{len(xmp)}\n{xmp.hex()}\n".encode())
        },
    }
    name = "in.png" if where in chunks else f"in.{where}"
    if where in chunks:
        save_with_chunks(picture, chunks[where])
    else:
        picture.save(name, xmp=xmp, tiffinfo={700: xmp})
    once = resized(name, "once.png", "--scale", 1)
    assert largest_difference(once, np.rot90(picture, -1)) < (1 if where in chunks else 40)
    assert once.info["xmp"] == xmp.replace(b"6", b"1")
    assert np.array_equal(resized("once.png", "twice.png", "--scale", 1), once)


def test_exif_outranks_xmp(picture):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 1
    picture.save("in.jpg", exif=exif, xmp=TURNED[0])
    result = resized("in.jpg", "out.jpg", "--scale", 1)
    assert (result.size, b'Orientation="1"' in result.info["xmp"]) == ((80, 60), True)


def test_a_panorama_keeps_its_place_on_the_sphere(picture):
    space = 'xmlns:GPano="http://ns.google.com/photos/1.0/panorama/"'
    picture.save("in.jpg", xmp=xmp_with(space, 'GPano:FullPanoWidthPixels="160"'))
    assert b'WidthPixels="320"' in resized("in.jpg", "out.jpg", "--scale", 2).info["xmp"]


def test_a_nodata_value_does_not_outlive_inverted_samples():
    nodata = [(42113, "s", 0, "0", True)]
    tifffile.imwrite("in.tif", np.eye(4, dtype="u1"), photometric="miniswhite", extratags=nodata)
    assert "nodata value is left out" in warnings_of("in.tif", "out.tif", "--filter", "nearest")
    with tifffile.TiffFile("out.tif") as file:
        assert 42113 not in file.pages[0].tags


def test_what_follows_a_png_is_not_lost_for_good():
    Image.new("RGB", (8, 8)).save("in.png")
    picture = Path("in.png").read_bytes()
    Path("in.png").write_bytes(picture + bytes(500))
    assert warnings_of("in.png", "out.png") == ""
    Path("in.png").write_bytes(picture + bytes(range(256)))
    assert "what follows the picture" in warnings_of("in.png", "out.png")
    assert run("resize", "in.png", "in.png", "--force", "--scale", 2).returncode == 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_subject_and_tagged_faces_follow_the_picture(orientation):
    image = Image.new("L", (60, 40))
    image.paste(255, (8, 6, 20, 10))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif)[0x9214] = (14, 8, 12, 4)
    xmp = b'<x><mwg-rs:Regions><mwg-rs:AppliedToDimensions stDim:w="60"/></mwg-rs:Regions></x>'
    image.save("in.jpg", exif=exif, xmp=xmp, quality=100)
    said = warnings_of("in.jpg", "out.jpg", "--filter", "nearest")
    with Image.open("out.jpg") as result:
        left, top, right, bottom = result.point(lambda level: level > 128).getbbox()
        area = ((left + right) // 2, (top + bottom) // 2, right - left, bottom - top)
        assert result.getexif().get_ifd(ExifTags.IFD.Exif)[0x9214] == area
        assert (b'stDim:w="120"' in result.info["xmp"]) == (orientation == 1)
        assert (
            ("tagged faces" in said) == (b"Regions" not in result.info["xmp"]) == (orientation > 1)
        )
