"""Resize, matmul, convolution and ONNX upscalers on the CPU, with the numbers you already trust.

Functions take NumPy arrays, torch tensors or any DLPack producer, with any strides and without a
copy. They return the same kind of array in the same memory format, and release the GIL.
Arrays on an NVIDIA GPU are computed there by the package bandloom-cuda, which is experimental.
"""

import importlib
from types import ModuleType

from bandloom._conv import conv2d, conv_transpose2d, explain_conv2d
from bandloom._custom_op import register_op
from bandloom._epilogue import Activation, Quantization
from bandloom._image_files import read_image
from bandloom._interpolate import interpolate, resize_bilinear
from bandloom._matmul import explain_matmul, matmul
from bandloom._model import Model, Port, QuantizeReport, quantize, supported_operators
from bandloom._native import BandloomWarning, DeviceError, PackedConv, PackedMatrix, TooLargeError
from bandloom._native import version as __version__
from bandloom._output_pool import empty_output_pool, set_output_pool_limit
from bandloom._preprocess import preprocess
from bandloom._preprocessor import Preprocessor
from bandloom._resize import explain_resize, resize, resize_backward, resize_image
from bandloom._resize_plan import ResizePlan
from bandloom._runtime import get_num_threads, info, set_isa, set_num_threads
from bandloom._shuffle import pixel_shuffle, pixel_unshuffle
from bandloom._sparse_matrix import SparseMatrix
from bandloom._spmm import explain_spmm, prune, sparse_linear, spmm
from bandloom._tune import TuneChoice, TuneReport, clear_tuning, load_tuning, tune
from bandloom._upscale import restore_strength, upscale

__all__ = [
    "Activation",
    "BandloomWarning",
    "DeviceError",
    "Model",
    "PackedConv",
    "PackedMatrix",
    "Port",
    "Preprocessor",
    "Quantization",
    "QuantizeReport",
    "ResizePlan",
    "SparseMatrix",
    "TooLargeError",
    "TuneChoice",
    "TuneReport",
    "__version__",
    "clear_tuning",
    "conv2d",
    "conv_transpose2d",
    "empty_output_pool",
    "explain_conv2d",
    "explain_matmul",
    "explain_resize",
    "explain_spmm",
    "get_num_threads",
    "info",
    "interpolate",
    "load_tuning",
    "matmul",
    "pixel_shuffle",
    "pixel_unshuffle",
    "preprocess",
    "prune",
    "quantize",
    "read_image",
    "register_op",
    "resize",
    "resize_backward",
    "resize_bilinear",
    "resize_image",
    "restore_strength",
    "set_isa",
    "set_num_threads",
    "set_output_pool_limit",
    "sparse_linear",
    "spmm",
    "supported_operators",
    "tune",
    "upscale",
]

load_tuning()


def __getattr__(name: str) -> ModuleType:
    # Most of these import a peer, so they load on first use.
    if name in {"opencv", "pillow", "ray", "testing", "torch"}:
        return importlib.import_module(f"bandloom.{name}")
    raise AttributeError(f"module 'bandloom' has no attribute {name!r}")
