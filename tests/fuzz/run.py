"""Runs the fuzzers of a build folder, from seeds that it writes there."""

import argparse
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

import bandloom as bl

HERE = Path(__file__).parent
# The library refuses what is over its limit, so a much larger allocation is one it did not check.
ENVIRONMENT = {"BANDLOOM_MAX_MIB": "16", "BANDLOOM_NUM_THREADS": "1"}
CAPS = ["-malloc_limit_mb=256", "-rss_limit_mb=2048", "-timeout=60", "-max_len=8192"]
# Hints from comparisons hold addresses, and reloading goes by the clock: neither repeats.
SHORT_RUN = ["-seed=1", "-runs=20000", "-use_cmp=0", "-reload=0"]


def onnx_seeds(_folder):
    """The operators' own tests, with all inputs but the first as constants, and small networks."""
    supported = set(bl.supported_operators())
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*/model.onnx")):
        model = onnx.load(path)
        if all(node.op_type in supported for node in model.graph.node):
            for i, port in enumerate(model.graph.input[1:], 1):
                if port.type.HasField("tensor_type"):
                    tensor = onnx.load_tensor(path.parent / f"test_data_set_0/input_{i}.pb")
                    tensor.name = port.name
                    model.graph.initializer.append(tensor)
            yield model.SerializeToString()
    for body in [
        "a = Conv<pads=[1,1,1,1]>(x, w) b = Relu(a) y = DepthToSpace<blocksize=2>(b)",
        'a = Resize<mode="cubic">(x, , s) b = Conv<strides=[2,2]>(a, w) y = Add(b, b)',
        'a = Pad<mode="reflect">(x, p) b = Conv(a, w) c = MaxPool<kernel_shape=[1,1]>(b) '
        "d = GlobalAveragePool(c) e = Mul(b, d) y = Concat<axis=1>(e, x)",
        "a = QuantizeLinear(x, q) b = DequantizeLinear(a, q) c = Conv(b, w) "
        "y = ConvTranspose<strides=[2,2]>(c, w)",
    ]:
        yield onnx.parser.parse_model(
            '<ir_version: 9, opset_import: ["": 19]> g (float[n,1,h,w] x) => (float[] y) '
            f"<float[4,1,3,3] w = {{{','.join(['0.5'] * 36)}}}, float[4] s = {{1,1,2,2}}, "
            f"int64[8] p = {{0,0,1,1,0,0,1,1}}, float q = {{0.1}}> {{ {body} }}"
        ).SerializeToString()
    yield onnx.parser.parse_model(
        '<ir_version: 9, producer_name: "pytorch", opset_import: ["": 19, "own": 1]> '
        "g (float[1,1,4,4] x) => (float[] y) { a = own.Leak<slope=0.5>(x) "
        "y = AveragePool<kernel_shape=[4,4], strides=[4,4]>(a) } "
        '<domain: "own", opset_import: ["": 19]> '
        "Leak <slope> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }"
    ).SerializeToString()


def matrix_market_seeds(_folder):
    for kind, body in [
        ("coordinate real general", "% note\n3 4 2\n1 1 1.5e0\n3 4 -2"),
        ("coordinate integer symmetric", "3 3 2\n2 1 7\n3 3 1"),
        ("coordinate pattern skew-symmetric", "3 3 1\r\n2 1"),
        ("array real general", "2 2\n1\n0\n3\n4"),
    ]:
        for encoding in ("utf-8", "utf-16"):
            yield f"%%MatrixMarket matrix {kind}\n{body}\n".encode(encoding)


def safetensors_seeds(folder):
    rng = np.random.default_rng(0)
    for sparsity, columns in [(0.5, 9), ("2:4", 8), (0.99, 300)]:
        dense = bl.prune(rng.random((3, columns), np.float32), sparsity)
        bl.SparseMatrix(dense, dtype="f16").save(folder / "seed.safetensors")
        yield (folder / "seed.safetensors").read_bytes()
    yield safetensors.numpy.save({"a": np.eye(3, dtype="f"), "b": np.arange(2)}, {"k": "v"})
    parts = {"shape": np.array([1, 8]), "compressed": np.ones(2, "f"), "bitmask": np.uint8([[5]])}
    yield safetensors.numpy.save({f"layer.{name}": part for name, part in parts.items()})
    yield b'{"weight_map": {"a": "one.safetensors"}}'


def exif_seeds(_folder):
    tag = ExifTags.Base
    for endian in "<>":
        exif = Image.Exif()
        exif.endian = endian
        exif.update({tag.Orientation: 6, tag.Make: "maker", tag.XResolution: 72.5})
        exif.update({tag.YResolution: 72, tag.ResolutionUnit: 3, tag.ImageWidth: 9})
        exif[ExifTags.IFD.Exif] = {tag.ExifImageWidth: 9, tag.MakerNote: b"notes", tag.FNumber: 2.5}
        exif[ExifTags.IFD.Exif] |= {0x9214: (4, 4, 2, 2), tag.ColorSpace: 65535, 0xA005: {1: "R03"}}
        exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (1.0, 2.0, 3.0)}
        yield exif.tobytes()[6:]
    for big_tiff in (False, True):
        Image.new("L", (1, 1)).save(file := io.BytesIO(), "TIFF", dpi=(9, 9), big_tiff=big_tiff)
        yield file.getvalue()


def picture_seeds(_folder):
    """Each codec, with what its decoder reads beside the pixels."""
    pixels = np.random.default_rng(0).integers(0, 256, (9, 18, 3), np.uint8)
    exif = next(exif_seeds(None))
    extras = {"exif": b"Exif\0\0" + exif, "xmp": XMP_SEEDS[1]}
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Raw profile type exif", f"\nexif\n{len(exif)}\n{exif.hex()}\n", zip=True)
    texts.add_itxt("XML:com.adobe.xmp", XMP_SEEDS[0].decode(), zip=True)
    texts.add(b"gAMA", (45455).to_bytes(4, "big"))
    texts.add(b"cHRM", bytes(range(32)))
    geography = {
        33550: (1.0, 1.0, 0.0),
        33922: (0.0,) * 6,
        34735: (1, 1, 0, 1, 1025, 0, 1, 2),
        42113: "-9",
    }
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Its date would make each run differ.
    profile = profile[:24] + bytes(12) + profile[36:]
    for mode, format, options in [
        ("RGB", "JPEG", extras),
        ("L", "JPEG", {"progressive": True}),
        ("CMYK", "JPEG", {"icc_profile": profile}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (1, 1))]}),
        ("RGBA", "PNG", {"pnginfo": texts}),
        ("P", "PNG", {"transparency": 1, "bits": 4, "icc_profile": profile}),
        ("RGB", "WEBP", extras),
        ("RGBA", "WEBP", {"lossless": True}),
        ("F", "TIFF", {"tiffinfo": geography}),
        *((mode, "TIFF", {}) for mode in ("1", "P", "I", "CMYK", "YCbCr", "LA")),
        *(("RGB", "TIFF", {"compression": kind}) for kind in ("tiff_adobe_deflate", "tiff_lzw")),
    ]:
        Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), format, **options)
        yield file.getvalue()


CONFIG = b"""{"a": [1.5, null], "quantization_config": {"quant_method": "compressed-tensors",
"config_groups": {}, "transform_config": {}, "format": "x", "sparsity_config": {"format": "y"}}}"""
XMP_SEEDS = [
    b'<r xmlns:t="http://ns.adobe.com/tiff/1.0/" t:Orientation="6" GCamera:MotionPhoto="1"/>',
    b"<r><tiff:Orientation>3</tiff:Orientation><Container:Directory><i Item:Mime='v'/>"
    b"</Container:Directory><hdrgm:Version/><mwg-rs:Regions><a/></mwg-rs:Regions></r>",
]
SEEDS = {
    "onnx": onnx_seeds,
    "planners": lambda _: [np.random.default_rng(seed).bytes(200) for seed in range(300)],
    "matrix_market": matrix_market_seeds,
    "smtx": lambda _: [b"2, 4, 3\n0 2 3\n0 3 1\n"],
    "safetensors": safetensors_seeds,
    "exif": exif_seeds,
    "model_config": lambda _: [CONFIG, CONFIG.decode().encode("utf-16")],
    "picture": picture_seeds,
    "xmp": lambda _: XMP_SEEDS,
    "y4m": lambda _: [
        b"YUV4MPEG2 W2 H2 F25:1 Ip A4:3 C420mpeg2 XCOLORRANGE=FULL\nFRAME\n123456",
        b"YUV4MPEG2 W1 H1 C444p10\nFRAME Ip\n123456",
    ],
}


def fuzz(name, build, limit):
    """Inputs in `found` once showed a fault."""
    folder = build.resolve() / "fuzzing" / name
    for part in ("corpus", "seeds"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    found = [path.read_bytes() for path in sorted(HERE.glob(f"found/{name}/*"))]
    seeds = {f"seeds/{i}": seed for i, seed in enumerate([*SEEDS[name](folder), *found])}
    for path, seed in seeds.items():
        (folder / path).write_bytes(seed)
    # A list, since a folder's order differs between file systems.
    (folder / "seeds.txt").write_text(",".join(seeds))
    program = build.resolve() / "tests/fuzz" / f"fuzz_{name}"
    result = subprocess.run(
        [
            program,
            *CAPS,
            *limit,
            "-seed_inputs=@seeds.txt",
            f"-artifact_prefix={folder}/",
            "corpus",
        ],
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        capture_output=True,
    )
    lines = result.stderr.decode(errors="replace").splitlines()
    print(f"{name}:", "\n".join(lines[-80 if result.returncode else -1 :]), flush=True)
    return result.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*", default=list(SEEDS))
    parser.add_argument("--seconds", type=int, help="for each; by default a short seeded run")
    arguments = parser.parse_args()
    seconds = arguments.seconds
    limit = [f"-max_total_time={seconds}"] if seconds else SHORT_RUN
    with ThreadPoolExecutor(bl.get_num_threads()) as pool:
        statuses = list(pool.map(lambda name: fuzz(name, arguments.build, limit), arguments.names))
    sys.exit(any(statuses))


if __name__ == "__main__":
    main()
