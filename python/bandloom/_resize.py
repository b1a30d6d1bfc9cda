"""The general resize, its gradient, and its form for pictures."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

from bandloom import _native
from bandloom._peers import Version

Array = TypeVar("Array")
Box = Sequence[Sequence[float]]


def resize(
    x: Array,
    size: int | Sequence[int] | None = None,
    *,
    scale: float | Sequence[float] | None = None,
    axes: int | Sequence[int] | None = None,
    filter: str = "linear",
    antialias: bool = True,
    cubic_a: float | None = None,
    sigma: float | None = None,
    coordinates: str | None = None,
    nearest_mode: str | None = None,
    edge: str | None = None,
    exclude_outside: bool | None = None,
    fill: float | None = None,
    aspect: str | None = None,
    box: Box | None = None,
    convention: str | None = None,
    version: Version | None = None,
    out_dtype: object = None,
    memory_format: str | None = None,
    out: Array | None = None,
) -> Array:
    """Resize any axes of an array of any rank.

    Args:
        x: float32, float16, bfloat16, float64, uint8 or uint16. A nearest filter takes any type.
        size: The new length of each resized axis. Give this or `scale`.
        scale: A factor per axis; the new length is rounded down.
        axes: By default the last ones. Required with a scalar size or scale, and with two sizes
            for a 3-D array, which could be HWC or CHW.
        filter: "nearest", "nearest-exact", "box", "linear", "cubic", "mitchell", "lanczos2",
            "lanczos3", "lanczos4", "hamming", "area", "gaussian", "mks2013" or "mks2021".
        antialias: Widens the filter on an axis that shrinks.
        cubic_a: Of "cubic"; -0.5 by default.
        sigma: Of "gaussian", in pixels; 0.5 by default.
        coordinates: ONNX's `coordinate_transformation_mode`; "half_pixel" by default.
        nearest_mode: ONNX's `nearest_mode`.
        edge: What taps beyond the input read: "exclude" (the default), "clamp", "reflect", "wrap"
            or "constant".
        exclude_outside: ONNX's name for `edge`: true is "exclude", and false "clamp".
        fill: The constant, and ONNX's `extrapolation_value`; 0 by default.
        aspect: ONNX's `keep_aspect_ratio_policy`: "stretch", "not_larger" or "not_smaller".
        box: The part of the input to show: a fractional (begin, end) in pixels per resized axis.
        convention: Whose numbers to give: "exact" (the default), "torch", "pillow" or "opencv".
        version: The release of Pillow or OpenCV to match, such as "12.3". By default it is the
            installed one, or else the newest.
        out_dtype: Another type for the result. Values are rounded and saturated, not rescaled.
        memory_format: "contiguous" or "channels_last"; by default that of `x`.
        out: Receives the result. It has the result's shape and type, and any strides.
    """
    result: Array = _native.resize(
        x, size, scale, axes, filter, antialias, cubic_a, sigma, coordinates, nearest_mode, edge,
        exclude_outside, fill, aspect, box, convention, version, out_dtype, memory_format, out,
    )  # fmt: skip
    return result


def resize_backward(
    grad: Array,
    input_shape: Sequence[int],
    size: int | Sequence[int] | None = None,
    *,
    out_dtype: object = None,
    memory_format: str | None = None,
    out: Array | None = None,
    **options: Any,
) -> Array:
    """Return the gradient of `resize(x, size, **options)` for an `x` of `input_shape`.

    Without `size` or `scale`, the size is that of `grad`. The result is deterministic.
    """
    if input_shape is None:
        raise TypeError("input_shape is None; it must be the shape of the resize's input")
    shape = _native.shape_of(grad, "grad")
    if len(shape) != len(input_shape):
        raise ValueError(f"grad has shape {tuple(shape)}, but input_shape is {tuple(input_shape)}")
    if size is None and options.get("scale") is None:
        options["axes"] = axes = _axes_of_gradient(shape, input_shape, options)
        # An axis out of range is reported with the other options.
        size = [shape[axis % len(shape)] for axis in axes]
    options["size"] = size
    result: Array = _native.resize_by_options(
        grad, options, out, out_dtype, memory_format, input_shape
    )
    return result


def _axes_of_gradient(
    shape: Sequence[int], input_shape: Sequence[int], options: dict[str, Any]
) -> list[int]:
    if (axes := options.get("axes")) is not None:
        return list(axes) if hasattr(axes, "__iter__") else [axes]
    changed = [axis for axis, length in enumerate(shape) if length != input_shape[axis]]
    mixes_at_scale_one = (
        options.get("filter") in {"gaussian", "mitchell", "mks2013", "mks2021"}
        or options.get("coordinates") == "tf_half_pixel_for_nn"
        or options.get("box") is not None
    )
    if mixes_at_scale_one and (
        len(changed) < min(len(shape), 2) or changed[-1] - changed[0] >= len(changed)
    ):
        raise ValueError(
            "give size or axes: with these options, an axis that keeps its length may have been "
            f"resized too, and grad has shape {tuple(shape)} for an input of {tuple(input_shape)}"
        )
    return changed or [-1]


def explain_resize(
    x: object,
    size: int | Sequence[int] | None = None,
    *,
    out_dtype: object = None,
    memory_format: str | None = None,
    **options: Any,
) -> str:
    """Describe the kernels, tiles and threads that `resize` would use for the same arguments."""
    keywords = {"size": size, **options}
    return _native.plan_resize(x, None, keywords, out_dtype, memory_format).explain()


def resize_image(
    image: Array,
    size: Sequence[int],
    *,
    filter: str = "lanczos3",
    alpha: bool | None = None,
    linear_light: bool = False,
    out_dtype: object = None,
    memory_format: str | None = None,
    out: Array | None = None,
    **options: Any,
) -> Array:
    """Resize a picture of shape (H, W) or (H, W, C) to `size`, which is (height, width).

    Args:
        image: Integers run from 0 to their type's maximum, and floats from 0 to 1.
        size: (height, width).
        filter: As for `resize`, but "nearest" takes the pixel under each output's centre.
        alpha: Whether the last channel is opacity and weights the others, so that the colour of
            transparent pixels does not bleed. By default it is, if there are 2 or 4 channels.
        linear_light: Mixes sRGB colours as light does, which keeps fine bright detail bright.
        out_dtype: As for `resize`.
        memory_format: As for `resize`.
        out: As for `resize`.
        **options: Others of `resize`, such as `box`, `edge` and `aspect`.
    """
    shape = _native.shape_of(image, "image")
    if len(shape) not in {2, 3}:
        raise ValueError(f"image has shape {tuple(shape)}; it must be (H, W) or (H, W, C)")
    channels = shape[2] if len(shape) == 3 else 1
    if channels > 4 and shape[0] <= 4:
        warnings.warn(
            f"image has shape {tuple(shape)}, which looks like (C, H, W), but is resized as "
            "(H, W, C); move its channels last, or use resize with axes=(1, 2)",
            _native.BandloomWarning,
            stacklevel=2,
        )
    if alpha is None:
        alpha = channels in {2, 4}
    elif alpha and channels not in {2, 4}:
        raise ValueError(f"alpha needs 2 or 4 channels, but image has {channels}")
    if "axes" in options:
        raise TypeError("resize_image takes no axes; use resize for other layouts")
    options.update(
        size=size,
        axes=(0, 1),
        filter="nearest-exact" if filter == "nearest" else filter,
        alpha=alpha,
        linear_light=linear_light,
    )
    result: Array = _native.resize_by_options(image, options, out, out_dtype, memory_format, None)
    return result
