"""Each peer's ways to run a resize case, with its best set-up."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import cv2
import cykooz_resizer as fir
import numpy as np
import onnxruntime as ort
import openvino
import openvino.opset11 as ov
import pic_scale
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper
from PIL import Image

from bench.cases import Case
from bench.model_peers import openvino_request
from bench.report import DISAGREES, FAILS, Dropped


@dataclass(frozen=True)
class Way:
    """`as_tensor` turns what `run` returns into (N, C, ...), and is not timed."""

    name: str
    run: Callable[[], Any]
    as_tensor: Callable[[Any], torch.Tensor] = lambda result: result


@dataclass(frozen=True)
class Problem:
    case: Case
    x: torch.Tensor
    out: torch.Tensor | None  # None: everyone allocates
    threads: int

    def stored(self, tensor: torch.Tensor) -> Any:
        """The NumPy array in the order of memory."""
        return (tensor.movedim(1, -1) if self.case.channels_last else tensor).numpy()

    def from_stored(self, array: Any) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        return tensor.movedim(-1, 1) if self.case.channels_last else tensor


def set_peer_threads(threads: int) -> None:
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def _torch(problem: Problem) -> Iterator[Way]:
    case = problem.case
    arguments = (problem.x, case.size, None, case.mode, case.align_corners, None, case.antialias)
    yield Way("torch", partial(F.interpolate, *arguments))


def _onnxruntime(problem: Problem) -> Iterator[Way]:
    case = problem.case
    if case.dtype == torch.bfloat16 or case.mode == "lanczos3":
        return
    x = problem.stored(problem.x)
    channels = case.shape[1:2]
    shape = case.shape[:1] + (case.size + channels if case.channels_last else channels + case.size)
    attributes: dict[str, Any] = {"mode": "cubic" if case.mode == "bicubic" else "linear"}
    if case.mode == "nearest":
        attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    if case.align_corners:
        attributes["coordinate_transformation_mode"] = "align_corners"
    if case.antialias:
        attributes.update(antialias=1, exclude_outside=1, cubic_coeff_a=-0.5)
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], **attributes)],
        "resize",
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info("y", element, shape)],
        [numpy_helper.from_array(np.array(shape, np.int64), "sizes")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = ort.SessionOptions()
    options.intra_op_num_threads = problem.threads
    options.log_severity_level = 4
    session = ort.InferenceSession(model.SerializeToString(), options)
    if problem.out is None:
        yield Way("onnxruntime", lambda: session.run(None, {"x": x})[0], problem.from_stored)
        return
    out = problem.stored(problem.out)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, out.dtype, out.shape, out.ctypes.data)
    run = partial(session.run_with_iobinding, binding)
    yield Way("onnxruntime", run, lambda _: problem.from_stored(out))


_OPENVINO_TYPES = {
    torch.float32: openvino.Type.f32,
    torch.float16: openvino.Type.f16,
    torch.bfloat16: openvino.Type.bf16,
    torch.uint8: openvino.Type.u8,
}


@cache
def _openvino_core() -> Any:
    return openvino.Core()


def _openvino(problem: Problem) -> Iterator[Way]:
    case = problem.case
    if case.dtype not in _OPENVINO_TYPES or case.mode == "lanczos3":
        return
    element, rank = _OPENVINO_TYPES[case.dtype], len(case.shape)

    def shared(tensor: torch.Tensor) -> Any:
        stored = tensor.movedim(1, -1) if case.channels_last else tensor
        return openvino.Tensor(stored.view(torch.uint8).numpy(), stored.shape, element)

    x = shared(problem.x)
    y = parameter = ov.parameter(x.shape, element)
    if case.channels_last:
        y = ov.transpose(y, [0, rank - 1, *range(1, rank - 1)])
    mode = {"nearest": "nearest", "bicubic": "cubic"}.get(case.mode, "linear_onnx")
    places = "asymmetric" if case.mode == "nearest" else "half_pixel"
    y = ov.interpolate(
        y,
        np.array(case.size),
        f"{case.mode}_pillow" if case.antialias else mode,
        "sizes",
        coordinate_transformation_mode="align_corners" if case.align_corners else places,
        nearest_mode="floor",
        cube_coeff=-0.5 if case.antialias else -0.75,
        axes=np.arange(2, rank),
    )
    if case.channels_last:
        y = ov.transpose(y, [0, *range(2, rank), 1])
    model = openvino.Model([y], [parameter])
    precision = "bf16" if case.dtype == torch.bfloat16 else "f32"
    request = openvino_request(_openvino_core(), model, precision, problem.threads)
    request.set_input_tensor(x)

    def run() -> torch.Tensor:
        out = problem.out
        if out is None:
            layout = (0, *range(2, rank), 1) if case.channels_last else tuple(range(rank))
            out = torch.empty_permuted((*case.shape[:2], *case.size), layout, dtype=case.dtype)
            request.set_output_tensor(shared(out))
        request.infer(share_outputs=True, decode_strings=False)
        return out

    if problem.out is not None:
        request.set_output_tensor(shared(problem.out))
    yield Way("openvino", run)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def _opencv(problem: Problem) -> Iterator[Way]:
    case = problem.case
    if case.dtype not in {torch.float32, torch.uint8} or len(case.size) > 2:
        return
    filters = {"nearest": cv2.INTER_NEAREST, "bicubic": cv2.INTER_CUBIC}
    interpolation = filters.get(case.mode, cv2.INTER_LINEAR)
    x = problem.stored(problem.x)
    pixel: tuple[int, ...] = case.shape[1:2] if case.channels_last else ()
    # Signals are the rows of one picture.
    rows = [case.shape[0] * case.shape[1]] if len(case.size) == 1 else []
    pictures = x.reshape(-1, *rows, *case.shape[2:], *pixel)
    height, width = (*rows, *case.size)

    def run(workers: int) -> torch.Tensor:
        out = problem.out
        if out is None:
            shape = (case.shape[0], *case.size, *pixel) if pixel else (*case.shape[:2], *case.size)
            out = problem.from_stored(np.empty(shape, x.dtype))
        results = problem.stored(out).reshape(-1, height, width, *pixel)

        def share(first: int) -> None:
            for i in range(first, len(pictures), workers):
                cv2.resize(pictures[i], (width, height), results[i], 0, 0, interpolation)

        others = [_pool(workers - 1).submit(share, first) for first in range(1, workers)]
        share(0)
        for other in others:
            other.result()
        return out

    yield Way("opencv", partial(run, 1))
    if problem.threads > 1 and len(pictures) > 1:
        yield Way("opencv/planes on threads", partial(run, problem.threads))


def _pictures(problem: Problem) -> list[Any]:
    case = problem.case
    if case.dtype != torch.uint8 or not (case.channels_last or case.shape[1] == 1):
        return []
    return list(problem.x.movedim(1, -1).squeeze(-1).numpy())


def from_pictures(pictures: list[Any]) -> torch.Tensor:
    return torch.from_numpy(np.stack([np.atleast_3d(p) for p in pictures])).movedim(-1, 1)


def pil_images(problem: Problem) -> list[Image.Image]:
    """Four channels are CMYK, which nobody weights by alpha."""
    mode = {1: "L", 3: "RGB", 4: "CMYK"}.get(problem.case.shape[1], "")
    size = (problem.case.shape[-1], problem.case.shape[-2])
    return [Image.frombytes(mode, size, picture.tobytes()) for picture in _pictures(problem)]


def pil_filter(case: Case) -> Image.Resampling:
    return Image.Resampling[case.mode.upper().removesuffix("3")]


def _pillow(problem: Problem) -> Iterator[Way]:
    if images := pil_images(problem):
        arguments = ((problem.case.size[1], problem.case.size[0]), pil_filter(problem.case))
        yield Way("pillow", lambda: [image.resize(*arguments) for image in images], from_pictures)


def _pic_scale(problem: Problem) -> Iterator[Way]:
    case = problem.case
    images = pil_images(problem)
    if images and images[0].mode != "CMYK":
        name = "CATMULL_ROM" if case.mode == "bicubic" else pil_filter(case).name
        resampling = getattr(pic_scale.Resampling, name)
        plan = pic_scale.Plan(
            images[0].size, case.size[::-1], resampling, images[0].mode, workers=problem.threads
        )
        yield Way("pic-scale", lambda: [plan.resize(image) for image in images], from_pictures)


def _fast_image_resize(problem: Problem) -> Iterator[Way]:
    case = problem.case
    pictures = _pictures(problem)
    if not pictures:
        return
    pixel_type = getattr(fir.PixelType, f"U8x{case.shape[1]}".removesuffix("x1"))
    sources = [fir.ImageData(*case.shape[:1:-1], pixel_type, p.tobytes()) for p in pictures]
    results = [fir.ImageData(*case.size[::-1], pixel_type) for _ in pictures]
    if case.mode == "nearest":
        algorithm = fir.ResizeAlg.nearest()
    else:
        name = "catmull_rom" if case.mode == "bicubic" else case.mode
        algorithm = fir.ResizeAlg.convolution(getattr(fir.FilterType, name))
    pool = fir.ResizerThreadPool(problem.threads) if problem.threads > 1 else None
    options = fir.ResizeOptions(resize_alg=algorithm, use_alpha=False, thread_pool=pool)
    resizer = fir.Resizer()

    def run() -> None:
        for source, result in zip(sources, results, strict=True):
            resizer.resize(source, result, options)

    def as_tensor(_: None) -> torch.Tensor:
        buffers = [np.frombuffer(result.get_buffer(), np.uint8) for result in results]
        return from_pictures([buffer.reshape(*case.size, -1) for buffer in buffers])

    yield Way("fast_image_resize", run, as_tensor)


def agrees(result: torch.Tensor, golden: torch.Tensor) -> bool:
    """Whether a result is the same picture. Generous, so that a peer's rounding never bars it."""
    if result.shape != golden.shape:
        return False
    step = max(golden.shape[1] // 8, 1)
    error = (result[:, ::step].float() - golden[:, ::step].float()).abs()
    return bool(error.mean() < (1.5 if golden.dtype == torch.uint8 else 0.004))


_PEERS = {
    "torch": _torch,
    "onnxruntime": _onnxruntime,
    "openvino": _openvino,
    "opencv": _opencv,
    "pillow": _pillow,
    "pic-scale": _pic_scale,
    "fast_image_resize": _fast_image_resize,
}


def ways_that_agree(problem: Problem, golden: torch.Tensor, dropped: Dropped) -> list[Way]:
    """The peers that can run the problem and compute the same thing."""
    ways = []
    for name, peer in _PEERS.items():
        try:
            for way in peer(problem):
                if problem.out is not None:
                    problem.out.zero_()
                if agrees(way.as_tensor(way.run()), golden):
                    ways.append(way)
                else:
                    dropped[name] = DISAGREES
        except _REFUSALS:
            dropped[name] = FAILS
    return ways


_ORT_STATE = ort.capi.onnxruntime_pybind11_state
_REFUSALS = (RuntimeError, ValueError, cv2.error, _ORT_STATE.Fail, _ORT_STATE.NotImplemented)
