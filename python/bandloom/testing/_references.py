"""What each operator means, in plain NumPy and float64."""

import itertools

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


def _cubic(distance: Reals) -> Reals:
    """Keys's kernel, with a = -1/2."""
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0.0))


def resize_matrix(inputs: int, outputs: int, filter: str) -> Reals:
    """The (outputs, inputs) matrix of an antialiased "linear" or "cubic" resize."""
    step = inputs / outputs
    centres = (np.arange(outputs) + 0.5) * step
    distance = np.abs(np.arange(inputs) + 0.5 - centres[:, None]) / max(step, 1)
    weights = _cubic(distance) if filter == "cubic" else np.maximum(1 - distance, 0)
    matrix: Reals = weights / weights.sum(axis=1, keepdims=True)
    return matrix


def resize(x: Reals, size: tuple[int, int], filter: str) -> Reals:
    """Over the last two axes."""
    down, across = (resize_matrix(x.shape[axis], size[axis], filter) for axis in (-2, -1))
    return down @ x @ across.T


def pixel_shuffle(x: Reals, factor: int, order: str) -> Reals:
    images, channels, height, width = x.shape
    if order == "crd":
        blocks = x.reshape(images, -1, factor, factor, height, width).transpose(0, 1, 4, 2, 5, 3)
    else:
        blocks = x.reshape(images, factor, factor, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
    return blocks.reshape(images, channels // factor**2, height * factor, width * factor)


def conv2d(x: Reals, weight: Reals, stride: int, padding: int, dilation: int, groups: int) -> Reals:
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    height, width = (
        (padded.shape[axis] - (weight.shape[axis] - 1) * dilation - 1) // stride + 1
        for axis in (2, 3)
    )
    inputs = padded.reshape(len(x), groups, -1, *padded.shape[2:])
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    sums = np.zeros((len(x), groups, filters.shape[1], height, width))
    for row, column in itertools.product(*map(range, weight.shape[2:])):
        window = inputs[..., row * dilation :: stride, column * dilation :: stride]
        sums += np.einsum(
            "ngchw,goc->ngohw", window[..., :height, :width], filters[..., row, column]
        )
    return sums.reshape(len(x), -1, height, width)


def activate(x: Reals, activation: str | None) -> Reals:
    if activation == "relu":
        return np.maximum(x, 0)
    if activation == "leaky_relu":
        return np.where(x < 0, 0.01 * x, x)
    return np.tanh(x) if activation == "tanh" else x
