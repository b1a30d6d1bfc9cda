"""Loads a packed checkpoint, one tensor at a time."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from bandloom import SparseMatrix, _native
from bandloom.torch import _transformers
from bandloom.torch._pruned_layers import keep_dense_batches, linear_weights
from bandloom.torch._sparse_linear import DTYPES, SharedMatrix, SparseLinear

_TYPE_NAMES = {
    "BOOL": "bool",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def _build_without_weights(build: Callable[[], nn.Module]) -> nn.Module:
    """Only parameters go to the meta device: many buffers are computed here and never saved."""
    thread = threading.get_ident()

    def to_meta(_module: nn.Module, _name: str, given: nn.Parameter) -> nn.Parameter | None:
        if threading.get_ident() != thread or given.is_meta:
            return None
        return nn.Parameter(torch.empty_like(given, device="meta"), given.requires_grad)

    with register_module_parameter_registration_hook(to_meta):  # type: ignore[arg-type]
        return build()


class _Reader:
    def __init__(self, path: Path) -> None:
        self._checkpoint = _native.Checkpoint(os.fsencode(path))
        self.tensors = self._checkpoint.tensors()

    def is_sparse(self, key: str) -> bool:
        return self.tensors[key][2]

    def matrix(self, key: str, transposed: bool, dtype: torch.dtype | None) -> SparseMatrix:
        matrix = SparseMatrix._of(self._checkpoint.read_sparse(key, dtype), from_torch=True)
        return SparseMatrix(matrix.to_dense().T) if transposed else matrix

    def dense(self, key: str, dtype: torch.dtype | None = None) -> Tensor:
        if self.is_sparse(key):
            return SharedMatrix(self.matrix(key, False, dtype)).dense()
        kind, shape, _ = self.tensors[key]
        if kind not in _TYPE_NAMES:
            raise ValueError(f"tensor {key!r} has type {kind}, which cannot be loaded")
        tensor = torch.empty(shape, dtype=getattr(torch, _TYPE_NAMES[kind]), device="cpu")
        self._checkpoint.read_dense(key, tensor.view(-1).view(torch.uint8).numpy())
        return tensor.to(dtype) if dtype and tensor.is_floating_point() else tensor


# A tensor of the model: its module, and its name there. Tied ones form a group.
_Place = tuple[nn.Module, str]


def _saved_tensors(model: nn.Module) -> list[dict[str, _Place]]:
    groups: defaultdict[int, dict[str, _Place]] = defaultdict(dict)
    for prefix, layer in model.named_modules(remove_duplicate=False):
        held: dict[str, object] = {**layer._parameters, **layer._buffers}
        if isinstance(layer, SparseLinear):
            held["weight"] = layer._shared
        for name, tensor in held.items():
            key = f"{prefix}.{name}".lstrip(".")
            if name in layer._non_persistent_buffers_set:
                if isinstance(tensor, Tensor) and tensor.is_meta:
                    raise ValueError(
                        f"buffer {key} is on the meta device and in no checkpoint; pass a function "
                        "that builds the model instead"
                    )
            elif tensor is not None:
                groups[id(tensor)][key] = (layer, name)
    return list(groups.values())


def _find_key(group: Mapping[str, _Place], reader: _Reader, keys: Mapping[str, str]) -> str:
    name = next((name for name in group if name in keys), None)
    if name is None:
        raise ValueError(
            f"the checkpoint has no tensor {next(iter(group))!r}, which the model needs"
        )
    found, shape = keys[name], tuple(getattr(*group[name]).shape)
    if reader.tensors[found][1] != shape:
        raise ValueError(
            f"tensor {found!r} has shape {reader.tensors[found][1]}, but the model needs {shape}"
        )
    return found


def _untie_what_differs(model: nn.Module, reader: _Reader, keys: Mapping[str, str]) -> None:
    """A head that was pruned apart from its embedding is saved too, whatever the config says."""
    for group in _saved_tensors(model):
        saved = [name for name in group if name in keys]
        for name in saved[1:]:
            first, key = keys[saved[0]], keys[name]
            if key == first or torch.equal(reader.dense(first), reader.dense(key)):
                continue
            shared = getattr(*group[name])
            if not isinstance(shared, nn.Parameter):
                raise ValueError(f"the model ties {first!r} and {key!r}, but they differ")
            setattr(*group[name], nn.Parameter(shared.data, shared.requires_grad))
            if getattr(getattr(model, "config", None), "tie_word_embeddings", False):
                model.config.tie_word_embeddings = False  # type: ignore[union-attr]


def _fill(model: nn.Module, reader: _Reader, dtype: torch.dtype | None) -> None:
    keys = _transformers.saved_names(model, reader.tensors)
    _untie_what_differs(model, reader, keys)
    # All keys and shapes are checked, and all tensors read, before any weight changes.
    sources = [(_find_key(group, reader, keys), group) for group in _saved_tensors(model)]
    linears = {
        layer: weight for weight in linear_weights(model) for layer in weight.layers.values()
    }
    values: list[SparseMatrix | Tensor] = []
    for key, group in sources:
        layer, name = next(iter(group.values()))
        kind = _transformers.type_of(model, next(iter(group)), dtype)
        if name == "weight" and isinstance(layer, SparseLinear):
            values.append(reader.matrix(key, layer._transposed, kind))
        elif name == "weight" and layer in linears and reader.is_sparse(key):
            values.append(reader.matrix(key, linears[layer].transposed, kind))
        else:
            values.append(reader.dense(key, kind))
    for (_, group), value in zip(sources, values, strict=True):
        layer, name = next(iter(group.values()))
        if isinstance(value, Tensor):
            if isinstance(old := getattr(layer, name), nn.Parameter):
                value = nn.Parameter(value, old.requires_grad)
            for place in group.values():
                setattr(*place, value)
        elif isinstance(layer, SparseLinear):
            layer._shared.matrix = value
        else:
            linears[layer].replace(value)


def load(
    path: str | os.PathLike[str],
    model: nn.Module | Callable[[], nn.Module] | None = None,
    *,
    dtype: torch.dtype | None = None,
) -> nn.Module:
    """Load what `bandloom sparse pack` wrote, without ever holding the dense model.

    It also takes the formats sparse-bitmask and sparse-24-bitmask of compressed-tensors.

    `model` is a function that builds the model, whose parameters then take no memory; or a module,
    which may be on the meta device. Without it, transformers builds the one that the folder's
    config.json names. Linear layers whose weight is packed become `SparseLinear`. Tensors have the
    checkpoint's types, or `dtype`; those that the model has no place for are not read.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path is a {type(path).__name__}; the path comes before the model")
    if dtype is not None and dtype not in DTYPES:
        raise TypeError(f"dtype is {dtype}; it must be torch.float32, float16 or bfloat16")
    path = Path(path)
    folder = path if path.is_dir() else path.parent
    has_config = model is None or path.is_dir()
    is_compressed = has_config and _native.is_compressed_tensors(os.fsencode(folder))
    reader = _Reader(path)
    if model is None:
        model = _transformers.builder(folder, dtype, is_compressed)
    if not isinstance(model, nn.Module):
        model = _build_without_weights(model)
    _fill(model, reader, dtype)
    keep_dense_batches(model)
    return model
