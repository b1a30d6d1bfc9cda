import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, psnr
from support import PROGRAM, ROOT, largest_difference, run, scene, succeed

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

FFMPEG = [PROGRAM.with_name("ffmpeg"), "-v", "error"]
TO_Y4M = ["-strict", "-1", "-f", "yuv4mpegpipe"]


def write(header, *planes, dtype=np.uint8):
    data = b"".join(np.round(plane).astype(dtype).tobytes() for plane in planes)
    Path("in.y4m").write_bytes(f"YUV4MPEG2 {header}\nFRAME\n".encode() + data)


def read(path, dtype=np.uint8):
    """The header's fields, and the samples of each frame."""
    header, *frames = Path(path).read_bytes().split(b"FRAME\n")
    return header.decode().split(), np.array([np.frombuffer(frame, dtype) for frame in frames])


@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p", "yuv420p10le", "yuv444p10le"])
def test_a_pipe_between_two_ffmpegs(layout):
    source = ["-f", "lavfi", "-i", "mandelbrot=s=192x128:r=30000/1001", "-frames:v", "3"]
    look = "gblur=sigma=1.5,eq=saturation=0.5,setsar=4/3"
    encode = ["-pix_fmt", layout, *TO_Y4M]
    subprocess.run([*FFMPEG, *source, "-vf", look, *encode, "true.y4m"], check=True)
    shrink = [*FFMPEG, "-i", "true.y4m", "-vf", "scale=96:64", *encode, "-"]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(shrink, stdout=pipe) as first,
        subprocess.Popen([PROGRAM, "upscale", "-", "-"], stdin=first.stdout, stdout=pipe) as ours,
    ):
        subprocess.run([*FFMPEG, "-i", "-", *encode, "out.y4m"], stdin=ours.stdout, check=True)
    assert (first.returncode, ours.returncode) == (0, 0)
    dtype, peak = (np.uint16, 1023) if "10" in layout else (np.uint8, 255)
    (header, frames), (true_header, true_frames) = read("out.y4m", dtype), read("true.y4m", dtype)
    assert header == true_header
    assert {"F30000:1001", "A4:3"} <= set(header)
    assert frames.shape == true_frames.shape
    assert psnr(frames, true_frames, peak) > 42


@pytest.mark.parametrize("command", ["resize", "upscale", "upscale --model fast"])
@pytest.mark.parametrize(
    ("tag", "across", "down"), [("420jpeg", 1, 1), ("420mpeg2", 0.5, 1), ("420paldv", 0.5, 0.5)]
)
def test_chroma_stays_where_it_lies(command, tag, across, down):
    def ramps(side):
        """Chroma that grows with the true place of its sample."""
        y, x = np.indices((side // 2, side // 2)) * 2
        return 80 + 96 * (x + across) / side, 80 + 96 * (y + down) / side

    write(f"W24 H24 F25:1 C{tag}", np.full((24, 24), 128), *ramps(24))
    succeed(*command.split(), "in.y4m", "out.y4m", "--scale", 4)
    header, frames = read("out.y4m")
    assert f"C{tag}" in header
    error = (frames[0, 96 * 96 :].reshape(2, 48, 48) - ramps(96))[:, 12:-12, 12:-12]
    # Another siting would be off by 1.5.
    assert np.abs(error.mean((1, 2))).max() < 0.4


@pytest.mark.parametrize(
    ("height", "field", "arguments", "weight", "is_full"),
    [
        (16, "", [], 0.299, False),
        (720, "", [], 0.2126, False),
        (16, "XCOLORRANGE=FULL", ["--matrix", "bt709"], 0.2126, True),
        (720, "", ["--matrix", "bt601", "--range", "full"], 0.299, True),
    ],
)
def test_the_matrix_and_the_range(height, field, arguments, weight, is_full):
    graph = Graph()
    only_red = graph.Mul("x", np.reshape([1.0, 0, 0], (1, 3, 1, 1)))
    Path("red.onnx").write_bytes(graph.bytes(only_red, shape=["n", 3, "h", "w"]))
    black, white = (0, 255) if is_full else (16, 235)
    write(f"W8 H{height} C444 {field}", *(np.full((height, 8), v) for v in (white, 128, 128)))
    succeed("upscale", "in.y4m", "out.y4m", "--model", "red.onnx", *arguments)
    assert read("out.y4m")[1][0, 0] == round(black + weight * (white - black))


def test_odd_sizes_and_colours_outside_rgb_survive(rng):
    write("W7 H5 C420jpeg A1:1", np.full((5, 7), 240), np.full((3, 4), 20), np.full((3, 4), 250))
    succeed("upscale", "in.y4m", "out.y4m", "--scale", 3)
    expected = np.repeat([240, 20, 250], [15 * 21, 8 * 11, 8 * 11])
    assert largest_difference(read("out.y4m")[1][0], expected) <= 1
    succeed("resize", "in.y4m", "wide.y4m", "--size", "14x5")
    assert "A1:2" in read("wide.y4m")[0]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("W4 H4 It C444", "interlaced"),
        ("W4 H4 C411", "'411'"),
        ("W4 C444", "a width or a height"),
        ("W4x H4", "'W4x' is damaged"),
        ("W4 H5 C444", "cut short, in frame 1"),
        ("W4 H3 C444", "cut short"),
        ("W30000 H30000", "--max-pixels"),
    ],
)
def test_bad_video_is_refused(header, cause):
    write(header, np.zeros(48))
    result = run("upscale", "in.y4m", "out.y4m")
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert not Path("out.y4m").exists()


def colour_in_a_player(path, size):
    """Of a file without tags."""
    matrix = "bt709" if size[0] >= 1280 or size[1] > 576 else "bt601"
    filters = f"scale=in_color_matrix={matrix}:flags=accurate_rnd+full_chroma_int,format=rgb24"
    command = [*FFMPEG, "-i", path, "-vf", filters, "-frames:v", "1", "-f", "rawvideo", "-"]
    return np.frombuffer(subprocess.check_output(command), np.uint8).reshape(*size[::-1], 3)[9, 9]


@pytest.mark.parametrize(("size", "matrix"), [((640, 480), "bt601"), ((1280, 536), "bt709")])
def test_the_recipe_of_the_manual_keeps_the_colours(size, matrix):
    source = ["-f", "lavfi", "-i", "color=0x28c83c:s={}x{},format=rgb24".format(*size)]
    filters = f"scale=out_color_matrix={matrix},format=yuv420p,setparams=colorspace=unknown"
    subprocess.run([*FFMPEG, *source, "-vf", filters, "-frames:v", "1", "in.mp4"], check=True)
    page = (ROOT / "docs/cli.md").read_text("utf-8")
    [recipe] = [line for line in page.splitlines() if line.startswith("ffmpeg -i in.mp4")]
    path = f"{PROGRAM.parent}:{os.environ['PATH']}"
    subprocess.run(["sh", "-c", recipe], check=True, env=os.environ | {"PATH": path})
    colour = colour_in_a_player("out.mp4", (2 * size[0], 2 * size[1]))
    assert largest_difference(colour, [40, 200, 60]) <= 4


@pytest.mark.parametrize(
    ("size", "arguments", "luma", "says"),
    [
        ("W1280 H536", ["--scale", 0.5], 133, "taken as BT.709 and become BT.601"),
        ("W640 H578", ["--scale", 2], 149, ""),
        ("W640 H576", ["--scale", 2, "--matrix", "bt601"], 149, "tag it"),
        ("W64 H64", ["--scale", 1, "--matrix", "709", "--output-matrix", "601"], 133, ""),
    ],
)
def test_the_matrix_of_the_output(size, arguments, luma, says):
    shape = [int(side[1:]) for side in size.split()][::-1]
    write(f"{size} C444", *(np.full(shape, level) for level in (149, 83, 65)))
    stderr = succeed("resize", "in.y4m", "out.y4m", "-q", *arguments).stderr
    assert says in stderr if says else not stderr
    # The colour is (40, 200, 60), whose luma is 149 in BT.709 and 133 in BT.601.
    assert abs(int(read("out.y4m")[1][0, 0]) - luma) <= 1


@pytest.mark.parametrize("command", ["resize", "upscale"])
def test_sides_are_ones_that_an_encoder_takes(command):
    write("W426 H238 A1:1 C420mpeg2", np.full(426 * 238 * 3 // 2, 128))
    assert "638x356, not 639x357" in succeed(command, "in.y4m", "out.y4m", "--scale", 1.5).stderr
    assert {"W638", "H356", "A1:1"} <= set(read("out.y4m")[0])
    assert "odd side" in succeed("resize", "in.y4m", "odd.y4m", "--size", "639x").stderr
    assert {"W639", "H356"} <= set(read("odd.y4m")[0])


@pytest.mark.parametrize(("tag", "white"), [("420mpeg2", 255), ("420p10", 1023)])
def test_the_fast_model_sees_the_luma_plane_alone(tag, white):
    dtype = np.uint8 if white == 255 else np.uint16
    luma = scene(32, 48, 1)[..., 0].astype(dtype) * dtype(white // 255)
    chroma = [np.full((16, 24), level) for level in (20, white)]
    write(f"W48 H32 F25:1 C{tag}", luma, *chroma, dtype=dtype)
    succeed("upscale", "in.y4m", "out.y4m", "--model", "fast", "--precision", "f32")
    ours, blue, red = np.split(read("out.y4m", dtype)[1][0], [64 * 96, 80 * 96])
    expected = white * bl.upscale(luma / np.float32(white), model="fast").clip(0, 1)
    assert largest_difference(ours, expected.flatten()) < 0.51
    assert ({*blue}, {*red}) == ({20}, {white})


def test_a_video_is_restored_only_with_a_strength():
    write("W48 H32 F25:1 Cmono", np.random.default_rng(0).normal(128, 6, (32, 48)))
    assert "give --restore a strength" in run("upscale", "in.y4m", "a.y4m", "--restore=auto").stderr
    assert "restore" not in succeed("upscale", "in.y4m", "a.y4m").stderr
    succeed("upscale", "in.y4m", "b.y4m", "--restore", 0.7)
    assert read("b.y4m")[1].std() < read("a.y4m")[1].std() / 2
