"""Trains one network and saves its weights: python -m models.train x4 --steps N."""

import argparse
import time
from pathlib import Path
from typing import Any

import torch

from . import photos, samples
from .lessons import Enlarging, Lesson, Restoring
from .network import DESIGNS
from .optimizer import Optimizer

WARM_UP = 100
STEPS_PER_SAVE = 1000
STEPS_PER_TEST = 3000
# Rows of the loss's colour space: luma, then two colour differences, which the eye resolves less.
COLOURS = torch.tensor([[0.299, 0.587, 0.114], [-0.06, -0.12, 0.18], [0.18, -0.15, -0.03]])
# The mean square below which a patch counts as solved, so that flat ones do not take over.
SOLVED = (2.5 / 255) ** 2


def error_and_gradient(output: torch.Tensor, batch: samples.Pairs) -> tuple[float, torch.Tensor]:
    """The loss is the mean over patches of the root mean square error. By hand, its gradient
    takes a few passes over memory where autograd's takes a dozen."""
    colours = batch.x.shape[1]
    weights = COLOURS.T @ COLOURS if colours == 3 else torch.ones(1, 1)
    error = (output.float() - batch.target).permute(0, 2, 3, 1)
    mixed = error @ torch.kron(weights, torch.eye(output.shape[1] // colours))
    squares = torch.linalg.vecdot(mixed.flatten(1), error.flatten(1))
    rms = (squares * colours / error[0].numel() + SOLVED).sqrt_()
    gradient = mixed.div_(rms[:, None, None, None] * error.numel()).to(output.dtype)
    return float(rms.mean()), gradient.permute(0, 3, 1, 2)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*DESIGNS, "restore"])
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, default=0.015, help="the largest learning rate")
    parser.add_argument("--start", type=Path, help="weights of any scale to start from")
    parser.add_argument("--resume", action="store_true", help="go on from the last save")
    parser.add_argument("--impure", type=float, default=samples.IMPURE, help="see samples.py")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    weights = photos.WORK / f"{arguments.name}.pt"
    saved: Any = torch.load(weights.with_suffix(".run")) if arguments.resume else {"step": 0}
    # A resumed run must not see the same patches again.
    torch.manual_seed(seed := arguments.seed + saved["step"])
    photos.fetch()
    lesson: Lesson = (
        Restoring(seed)
        if arguments.name == "restore"
        else Enlarging(arguments.name, seed, arguments.impure)
    )
    network = lesson.network
    optimizer = Optimizer(network)
    parts: dict[str, torch.nn.Module | Optimizer] = {"network": network, "optimizer": optimizer}
    if arguments.resume:
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    elif arguments.start:
        start = torch.load(arguments.start)
        fitting = {
            k: start[k] for k, v in network.state_dict().items() if start[k].shape == v.shape
        }
        network.load_state_dict(fitting, strict=False)
    # Emulated bfloat16 is several times as slow as float32.
    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32

    began, losses = time.monotonic(), []
    for step in range(saved["step"] + 1, arguments.steps + 1):
        output, batch = lesson.attempt(dtype)
        loss, gradient = error_and_gradient(output.detach(), batch)
        output.backward(gradient)  # type: ignore[no-untyped-call]
        optimizer.step(arguments.rate * min(step / WARM_UP, 1 - (step - 1) / arguments.steps))
        losses.append(loss)
        if step % STEPS_PER_SAVE == 0 or step == arguments.steps:
            is_judged = step % STEPS_PER_TEST == 0 or step == arguments.steps
            print(
                f"step {step}, {time.monotonic() - began:.0f} s:",
                f"error {255 * sum(losses) / len(losses):.3f} levels",
                f"(held out {lesson.progress()})" if is_judged else "",
                flush=True,
            )
            losses = []
            torch.save(network.state_dict(), weights)
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({**state, "step": step}, unfinished := weights.with_suffix(".part"))
            unfinished.replace(weights.with_suffix(".run"))


if __name__ == "__main__":
    main()
