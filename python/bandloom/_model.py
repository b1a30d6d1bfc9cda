"""ONNX models, and their quantiser."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandloom import _native
from bandloom._devices import cuda_index

Path = str | os.PathLike[str]

_EXPLAINED_SIDE = 256


@dataclass(frozen=True)
class Port:
    """An input or an output of a model."""

    name: str
    dtype: str
    shape: tuple[int | None, ...] | None
    """With None where any size will do; None itself if the file gives no rank."""
    channel_axis: int | None
    """Of an input that is a batch of pictures."""


def _ports(described: Iterable[tuple[str, str, list[int] | None, int | None]]) -> tuple[Port, ...]:
    return tuple(
        Port(
            name,
            dtype,
            None if shape is None else tuple(n if n >= 0 else None for n in shape),
            axis,
        )
        for name, dtype, shape, axis in described
    )


def _check_names(given: Mapping[str, Any], ports: Sequence[Port], what: str) -> None:
    if not isinstance(given, Mapping):
        raise TypeError(f"the {what}s are a {type(given).__name__}; they must be a dict by name")
    names = [port.name for port in ports]
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"the model has no {what} {unknown[0]!r}; it has {names}")


def _in_order(inputs: Any, ports: Sequence[Port]) -> list[Any]:
    if not isinstance(inputs, Mapping):
        return list(inputs) if isinstance(inputs, tuple) else [inputs]
    _check_names(inputs, ports, "input")
    if missing := [port.name for port in ports if port.name not in inputs]:
        raise ValueError(f"input {missing[0]!r} is missing")
    arrays = [inputs[port.name] for port in ports]
    return [np.asarray(array) if isinstance(array, np.generic) else array for array in arrays]


def _stand_in(port: Port, shape: Sequence[int] | None, has_values: bool) -> Any:
    if shape is None:
        if port.shape is None:
            raise ValueError(f"input {port.name!r} has no declared shape; pass an input or a shape")
        shape = [
            n if n is not None else _EXPLAINED_SIDE if i else 1 for i, n in enumerate(port.shape)
        ]
    if port.dtype == "bfloat16":
        __import__("ml_dtypes")
    if has_values:
        return np.random.default_rng(0).random(shape, np.float32).astype(port.dtype)
    return np.broadcast_to(np.zeros((), port.dtype), shape)


class Model:
    """An ONNX model, run fused and in cache. It may be shared between threads.

    `path` may also be the bytes of a file. With `precision="bf16"`, the layers that gain from it
    multiply in bfloat16. The quantised layers of a file run in int8 where that is the faster.

    Inputs that are on a GPU are computed there, and `device="cuda"` sends those of the host there
    too. The precision is then "f16" by default, and otherwise "f32".
    """

    def __init__(
        self, path: Path | bytes, precision: str | None = None, *, device: object = "cpu"
    ) -> None:
        self._cuda_index = cuda_index(device)
        if precision is None:
            precision = "f32" if self._cuda_index is None else "f16"
        if self._cuda_index is not None and precision == "int8":
            raise NotImplementedError("a GPU does not run int8; use f16, bf16 or f32")
        # A file's last field may be text that ends so too, but no path has a zero byte.
        is_path = not isinstance(path, bytes) or (path.endswith(b".onnx") and b"\0" not in path)
        self._model = _native.load_model(os.fsencode(path), is_path, precision)
        if self._cuda_index is not None:
            self._model.check_runs_on_gpu()
        self.inputs = _ports(self._model.inputs())
        self.outputs = _ports(self._model.outputs())

    @classmethod
    def from_torch(
        cls,
        module: Any,
        example: Any,
        precision: str | None = None,
        *,
        save_to: Path | None = None,
        device: object = "cpu",
    ) -> "Model":
        """Export a torch module, load it, and check it against the module.

        `example` is a tensor or a tuple of them. The result takes pictures of any size if it
        matches the module at a second size too; otherwise it keeps the example's, and a warning
        says why. `save_to` also writes it as an ONNX file. This needs the `onnx` package.
        """
        from bandloom import _torch_export

        inputs = tuple(example) if isinstance(example, tuple | list) else (example,)
        data, reason = _torch_export.from_torch(module, inputs)
        # A subclass may have a constructor that knows no device.
        is_on_cpu = cuda_index(device) is None
        model = cls(data, precision or "f32") if is_on_cpu else cls(data, precision, device=device)
        if reason is not None:
            message = f"the model keeps the example's size, since {reason}"
            warnings.warn(message, _native.BandloomWarning, stacklevel=2)
        if save_to is not None:
            _native.write_file(os.fsencode(save_to), data, True)
        return model

    @property
    def precision(self) -> str:
        """ "f32", "f16", "bf16" or "int8"."""
        return self._model.precision()

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """Return the output, or a tuple if there are several. `out` is given in the same way."""
        given = list(out) if isinstance(out, tuple | list) else [out]
        if out is None:
            given *= len(self.outputs)
        if len(given) != len(self.outputs):
            raise ValueError(f"out has {len(given)} arrays for {len(self.outputs)} outputs")
        results = self._model.run(list(inputs), given, self._cuda_index)
        return results[0] if len(results) == 1 else tuple(results)

    def run(
        self, inputs: Mapping[str, Any], *, out: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Return all outputs by name. `out` may have arrays for some of them."""
        out = {} if out is None else out
        _check_names(inputs, self.inputs, "input")
        _check_names(out, self.outputs, "output")
        names = [port.name for port in self.outputs]
        results = self._model.run(
            _in_order(inputs, self.inputs), [out.get(n) for n in names], self._cuda_index
        )
        return dict(zip(names, results, strict=True))

    def explain(self, *inputs: Any, time: bool = False) -> str:
        """Describe the stages, their layers, tiles and memory; with `time`, also run and time them.

        Each input is an array or a shape. By default it is one picture, of 256 pixels on each free
        side.
        """
        given = inputs or (None,) * len(self.inputs)
        if len(given) != len(self.inputs):
            raise ValueError(
                f"the model has {len(self.inputs)} inputs, but {len(given)} were given"
            )
        arrays = [
            _stand_in(port, x, time) if x is None or isinstance(x, tuple | list) else x
            for port, x in zip(self.inputs, given, strict=True)
        ]
        return self._model.explain(arrays, bool(time), self._cuda_index)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds an ONNX file, weights included. Custom operators are not in it."""
        arguments = (self._model.to_bytes(), self.precision)
        own = {k: v for k, v in vars(self).items() if k not in {"_model", "inputs", "outputs"}}
        return _unpickle, (type(self), *arguments), own

    def __deepcopy__(self, _memo: object) -> "Model":
        return self

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name} {port.shape}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        place = "" if self._cuda_index is None else f" on cuda:{self._cuda_index}"
        return f"<Model in {self.precision}{place}: {inputs} to {outputs}>"


def _unpickle(kind: type[Model], data: bytes, precision: str) -> Model:
    """Pickles name this function. A subclass may have a constructor of its own."""
    model = kind.__new__(kind)
    Model.__init__(model, data, precision)
    return model


@dataclass(frozen=True)
class QuantizeReport:
    """What `quantize` did."""

    psnr: float
    """In dB, against the float model on the calibration inputs. The peak is its outputs' range."""
    quantized_layers: int
    float_layers: list[str]

    def __str__(self) -> str:
        return (
            f"{self.quantized_layers} layers in int8 and {len(self.float_layers)} in float; "
            f"{self.psnr:.1f} dB against the float model"
        )


def quantize(
    path: Path,
    out_path: Path,
    calibration: Iterable[Any],
    *,
    min_psnr: float = _native.default_min_psnr,
) -> QuantizeReport:
    """Write an int8 model in standard QDQ ONNX, whole or not at all.

    `calibration` yields typical inputs: arrays, or for several inputs tuples or dicts of them. The
    most harmful layers stay in float until the result is within `min_psnr` dB of the float model.
    """
    ports = Model(os.fsdecode(path)).inputs
    if (
        hasattr(calibration, "shape")
        and ports
        and len(calibration.shape) == len(ports[0].shape or ())
    ):
        calibration = [calibration]
    # A generator may yield one buffer again and again.
    samples = [
        [
            x.copy() if isinstance(x, np.ndarray) else x.clone() if hasattr(x, "clone") else x
            for x in _in_order(sample, ports)
        ]
        for sample in calibration
    ]
    return QuantizeReport(
        *_native.quantize(os.fsencode(path), os.fsencode(out_path), samples, min_psnr)
    )


def supported_operators() -> list[str]:
    """Return the names of the ONNX operators that a model may have."""
    return _native.supported_operators()
