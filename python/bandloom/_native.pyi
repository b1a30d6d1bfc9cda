from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str
default_min_sparsity: float

class BandloomWarning(UserWarning): ...
class TooLargeError(MemoryError, ValueError): ...

class PackedMatrix:
    def __init__(self, b: object) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def nbytes(self) -> int: ...

class PackedConv:
    def __init__(self, weight: object) -> None: ...
    @property
    def shape(self) -> tuple[int, int, int, int]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def nbytes(self) -> int: ...

class PlannedResize:
    def explain(self) -> str: ...
    def input(self) -> tuple[str, list[int], list[int]]: ...
    def run(self, x: object, out: object, /) -> Any: ...

class PackedSparse:
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def layout(self) -> str: ...
    @property
    def nnz(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def explain(self) -> str: ...
    def explain_product(self, columns: int, /) -> str: ...
    def to_dense(self, like: object, out: object, /) -> Any: ...
    def to_csr(
        self, row_ptr: NDArray[np.int64], col_indices: NDArray[np.int32], like: object, /
    ) -> Any: ...

class Checkpoint:
    def __init__(self, path: bytes, /) -> None: ...
    def tensors(self) -> dict[str, tuple[str, tuple[int, ...], bool]]: ...
    def read_dense(self, name: str, data: NDArray[np.uint8], /) -> None: ...
    def read_sparse(self, name: str, dtype: object, /) -> PackedSparse: ...

def sparse_from_csr(
    row_ptr: NDArray[Any],
    col_indices: NDArray[Any],
    values: object,
    shape: object,
    dtype: object,
    /,
) -> PackedSparse: ...
def sparse_from_dense(dense: object, dtype: object, /) -> PackedSparse: ...
def load_sparse(path: bytes, name: str | None, dtype: object, /) -> PackedSparse: ...
def save_sparse(matrix: PackedSparse, path: bytes, /) -> None: ...
def sparse_to_bytes(matrix: PackedSparse, /) -> bytes: ...
def sparse_from_bytes(data: bytes, /) -> PackedSparse: ...
def spmm(
    w: PackedSparse,
    x: object,
    bias: object,
    activation: object,
    out_dtype: object,
    strategy: str,
    out: object,
    /,
) -> Any: ...
def sparse_linear(
    w: PackedSparse,
    x: object,
    bias: object,
    activation: object,
    out_dtype: object,
    strategy: str,
    out: object,
    /,
) -> Any: ...
def explain_spmm(w: PackedSparse, x: object, strategy: str, /) -> str: ...
def prune(a: object, sparsity: object, out: object, /) -> Any: ...
def matmul(
    a: object,
    b: object,
    bias: object,
    activation: object,
    residual: object,
    out_dtype: object,
    quant: object,
    out: object,
    /,
) -> Any: ...
def explain_matmul(a: object, b: object, out_dtype: object, quant: object, /) -> str: ...
def conv2d(
    x: object,
    weight: object,
    bias: object,
    stride: object,
    padding: object,
    dilation: object,
    groups: int,
    padding_mode: str,
    activation: object,
    residual: object,
    shuffle: int,
    shuffle_order: str,
    out_dtype: object,
    quant: object,
    memory_format: str | None,
    winograd: bool,
    out: object,
    /,
) -> Any: ...
def conv_transpose2d(
    x: object,
    weight: object,
    bias: object,
    stride: object,
    padding: object,
    output_padding: object,
    groups: int,
    dilation: object,
    activation: object,
    residual: object,
    out_dtype: object,
    quant: object,
    memory_format: str | None,
    winograd: bool,
    out: object,
    /,
) -> Any: ...
def explain_conv2d(
    x: object,
    weight: object,
    bias: object,
    stride: object,
    padding: object,
    dilation: object,
    groups: int,
    out_dtype: object,
    quant: object,
    winograd: bool,
    transposed: bool,
    /,
) -> str: ...
def interpolate(
    x: object,
    size: object,
    scale_factor: object,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
    out: object,
    input_shape: Sequence[int] | None,
    /,
) -> Any: ...
def interpolated_shape(
    input_shape: Sequence[int],
    size: object,
    scale_factor: object,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
    /,
) -> list[int]: ...
def resize(
    x: object,
    size: object,
    scale: object,
    axes: object,
    filter: object,
    antialias: object,
    cubic_a: object,
    sigma: object,
    coordinates: object,
    nearest_mode: object,
    edge: object,
    exclude_outside: object,
    fill: object,
    aspect: object,
    box: object,
    convention: object,
    version: object,
    out_dtype: object,
    memory_format: str | None,
    out: object,
    /,
) -> Any: ...
def resize_by_options(
    x: object,
    options: Mapping[str, object],
    out: object,
    out_dtype: object,
    memory_format: str | None,
    input_shape: Sequence[int] | None,
    /,
) -> Any: ...
def plan_resize(
    x: object,
    stored: tuple[str, Sequence[int]] | None,
    options: Mapping[str, object],
    out_dtype: object,
    memory_format: object,
    /,
) -> PlannedResize: ...
def pixel_shuffle(x: object, factor: int, order: str, out: object, /) -> Any: ...
def pixel_unshuffle(x: object, factor: int, order: str, out: object, /) -> Any: ...
def preprocess(
    images: list[Any], options: Mapping[str, object], nhwc: bool, out: object, out_dtype: object, /
) -> Any: ...
def shape_of(array: object, name: str, /) -> list[int]: ...
def arrow_bytes(capsule: object, item_size: int, /) -> NDArray[np.uint8]: ...
def check_fits(size: float, /) -> None: ...
def advise_huge_pages(address: int, size: int, /) -> None: ...
def new_block(size: int, /) -> object: ...
def prepare_tensor(tensor: object, size: int, /) -> None: ...
def memory_limit() -> float: ...
def set_isa(isa: str, /) -> None: ...
def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
def info() -> dict[str, Any]: ...

_Port = tuple[str, str, list[int] | None, int | None]
default_min_psnr: float

class LoadedModel:
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def to_bytes(self) -> bytes: ...
    def precision(self) -> str: ...
    def run(self, inputs: list[Any], out: list[Any], /) -> list[Any]: ...
    def explain(self, inputs: list[Any], times: bool, /) -> str: ...

def write_file(path: bytes, data: bytes, replaces: bool, /) -> None: ...
def load_model(source: bytes, is_path: bool, precision: str, /) -> LoadedModel: ...
def quantize(
    path: bytes, out: bytes, samples: list[list[Any]], min_psnr: float, /
) -> tuple[float, int, list[str]]: ...
def register_op(
    domain: str, name: str, compute: object, infer: object, reach: int | None, /
) -> None: ...
def supported_operators() -> list[str]: ...

class Upscaler:
    @staticmethod
    def is_built_in(name: str, /) -> bool: ...

def make_upscaler(model: LoadedModel, bgr: bool, max_value: float, /) -> Upscaler: ...
def restore_strength(image: object, /) -> float: ...
def upscale(
    image: object,
    scale: float | None,
    model: Upscaler | str | None,
    precision: str | None,
    denoise: float,
    edge: str,
    size: object,
    restore: float | str | None,
    out: object,
    /,
) -> Any: ...
def tune(
    work: object, max_seconds: float, cache: bytes | None, /
) -> tuple[float, float, int, bool, list[tuple[str, str, str, str]], str | None]: ...
def default_tuning_path() -> bytes | None: ...
def load_tuning(path: bytes, /) -> str | None: ...
def clear_tuning() -> None: ...

class DeviceError(RuntimeError): ...

class Trial:
    def __init__(self, tuning: dict[str, dict[str, str]], /) -> None: ...
    def run(self, work: Callable[[], Any], /) -> Any: ...
    def knobs_of(self, work: Callable[[], Any], /) -> list[tuple[str, str, list[str]]]: ...

def gpu_of_library(path: bytes | None, /) -> object: ...
def set_chosen_gpu(gpu: object, /) -> None: ...
def cuda_device_count() -> int: ...
def describe_gpu(device: int, /) -> dict[str, Any]: ...
def order_after_our_work(device: int, stream: int, /) -> None: ...
