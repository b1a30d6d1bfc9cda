"""A 3x3 layer in float32 by Winograd's method, which trains in half of the time of torch's own."""

from typing import Any

import torch
from torch.nn import functional

import bandloom as bl

from .network import SLOPE


def on_both_axes(rows: list[list[int]], divisor: float = 1) -> torch.Tensor:
    matrix = torch.tensor(rows) / divisor
    return torch.kron(matrix, matrix)


# F(4x4, 3x3), at the points 0, 1, -1, 2, -2 and infinity. Each has a row for each point.
OF_INPUTS = on_both_axes(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
OF_OUTPUTS = on_both_axes([*([1, p, p**2, p**3] for p in (0, 1, -1, 2, -2)), [0, 0, 0, 1]])
OF_KERNELS = on_both_axes(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24
)


def at_points(pixels: torch.Tensor, transform: torch.Tensor, side: int) -> torch.Tensor:
    """From (N, H, W, C) to (36, tiles, C)."""
    tiles = pixels.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)
    return bl.matmul(transform, tiles.reshape(side**2, -1)).view(36, -1, pixels.shape[3])


def weight_gradient(x: torch.Tensor, of_sums: torch.Tensor) -> torch.Tensor:
    """The sides are multiples of 4."""
    inputs = at_points(functional.pad(x.permute(0, 2, 3, 1), [0, 0, 1, 1, 1, 1]), OF_INPUTS, 6)
    sums = bl.matmul(at_points(of_sums.permute(0, 2, 3, 1), OF_OUTPUTS, 4).mT, inputs)
    return torch.unflatten(sums.permute(1, 2, 0) @ OF_KERNELS, 2, (3, 3))


class ActivatedConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> Any:
        x, weight, bias = x.detach(), weight.detach(), bias.detach()
        y = bl.conv2d(x, weight, bias, padding=1, activation=bl.Activation("leaky_relu", SLOPE))
        ctx.save_for_backward(x, weight, y)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        x, weight, y = ctx.saved_tensors
        of_sums = torch.ops.aten.leaky_relu_backward(gradients[0], y, SLOPE, True)
        of_x = bl.conv2d(of_sums, weight.flip(2, 3).transpose(0, 1), padding=1)
        return of_x, weight_gradient(x, of_sums), of_sums.sum((0, 2, 3))
