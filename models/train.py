"""Trains one scale and saves its weights: python -m models.train --scale 4 --steps N."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image

from . import photos, samples
from .network import Upscaler
from .optimizer import Optimizer

WORK = Path("build/models")
BATCH = 16
WARM_UP = 100
# Rows of the loss's colour space: luma, then two colour differences, which the eye resolves less.
COLOURS = torch.tensor([[0.299, 0.587, 0.114], [-0.06, -0.12, 0.18], [0.18, -0.15, -0.03]])
# The mean square below which a patch counts as solved, so that flat ones do not take over.
SOLVED = (2.5 / 255) ** 2


def error_and_gradient(
    output: torch.Tensor, target: torch.Tensor, scale: int
) -> tuple[float, torch.Tensor]:
    """The loss is the mean over patches of the root mean square error. By hand, its gradient
    takes a few passes over memory where autograd's takes a dozen."""
    mix = torch.kron(COLOURS.T @ COLOURS, torch.eye(scale**2))
    error = (output.float() - target).permute(0, 2, 3, 1)
    mixed = error @ mix
    rms = (torch.linalg.vecdot(mixed.flatten(1), error.flatten(1)) * 3 / error[0].numel()) + SOLVED
    rms = rms.sqrt_()
    gradient = mixed.div_(rms[:, None, None, None] * error.numel()).to(output.dtype)
    return float(rms.mean()), gradient.permute(0, 3, 1, 2)


@torch.no_grad()
def gain(network: Upscaler, pictures: Sequence[Image.Image], jpeg: bool) -> float:
    """Mean luma PSNR over bicubic's, in dB."""
    gains = []
    for picture in pictures:
        size = (picture.width // network.scale, picture.height // network.scale)
        original = picture.crop((0, 0, size[0] * network.scale, size[1] * network.scale))
        small = original.resize(size, Image.Resampling.BICUBIC)
        small = samples.as_jpeg(small, 75) if jpeg else small
        x, target = samples.make_pair(small, original, network.scale)
        before, after = (
            torch.einsum("c,ncphw->nphw", COLOURS[0], error.unflatten(1, (3, -1))).square().mean()
            for error in (target, target - network(x))
        )
        gains.append(10 * torch.log10(before / after))
    return float(torch.stack(gains).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, default=0.015, help="the largest learning rate")
    parser.add_argument("--start", type=Path, help="weights of any scale to start from")
    parser.add_argument("--impure", type=float, default=samples.IMPURE, help="see samples.py")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    torch.manual_seed(arguments.seed)
    network = Upscaler(arguments.scale)
    if arguments.start:
        start = torch.load(arguments.start)
        fitting = {
            k: start[k] for k, v in network.state_dict().items() if start[k].shape == v.shape
        }
        network.load_state_dict(fitting, strict=False)
    photos.fetch(WORK / "photos")
    held_out = photos.load(WORK / "photos", held_out=True)
    data = samples.Samples(
        photos.load(WORK / "photos", held_out=False),
        arguments.scale,
        arguments.seed,
        arguments.impure,
    )
    optimizer = Optimizer(network)
    began, losses = time.monotonic(), []
    for step in range(1, arguments.steps + 1):
        x, target = data.batch(BATCH)
        output = network(x, torch.bfloat16)
        loss, gradient = error_and_gradient(output.detach(), target, arguments.scale)
        output.backward(gradient)
        optimizer.step(arguments.rate * min(step / WARM_UP, 1 - (step - 1) / arguments.steps))
        losses.append(loss)
        if step % 2000 == 0 or step == arguments.steps:
            print(
                f"step {step}, {time.monotonic() - began:.0f} s:",
                f"error {255 * sum(losses) / len(losses):.3f} levels;",
                f"held out {gain(network, held_out, jpeg=False):+.3f} dB,",
                f"as JPEG {gain(network, held_out, jpeg=True):+.3f} dB",
                flush=True,
            )
            losses = []
            torch.save(network.state_dict(), WORK / f"x{arguments.scale}.pt")


if __name__ == "__main__":
    main()
