"""Prunes a Hugging Face language model, and shows what that costs and what it gains.

It is calibrated on one half of the topics of Python's own manual, and scored on the other. Each
model then generates in a process of its own, whose peak memory includes Python and torch.
"""

import argparse
import copy
import multiprocessing
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from llama_cpp_peer import quantised_by_llama_cpp

import bandloom.torch

LIBRARY: Any = transformers
WINDOW = 512
ROUNDS = 3


def texts() -> tuple[str, str]:
    """Topics repeat each other in parts, so each paragraph is kept only where it first occurs."""
    first, second = (
        dict.fromkeys(
            part for name in sorted(topics)[half::2] for part in topics[name].split("\n\n")
        )
        for half in (0, 1)
    )
    return "\n\n".join(first), "\n\n".join(part for part in second if part not in first)


def windows(tokenizer: Any, text: str, count: int) -> list[torch.Tensor]:
    """So many, evenly spread over the text."""
    tokens = tokenizer(text, return_tensors="pt", verbose=False).input_ids
    every = tokens.split(WINDOW, dim=1)[:-1]
    return [every[i * len(every) // count] for i in range(count)]


def perplexity(model: Any, scored: Iterable[torch.Tensor]) -> float:
    return float(torch.stack([model(x, labels=x).loss for x in scored]).mean().exp())


def activation_weighted(model: Any, sparsity: float, calibration: list[torch.Tensor]) -> None:
    """The simple method to compare with: in each row, by a weight times the norm of its input."""
    layers = [own for own in model.base_model.modules() if isinstance(own, torch.nn.Linear)]
    squares = {layer: torch.zeros(layer.in_features) for layer in layers}

    def add(layer: Any, given: Any) -> None:
        squares[layer] += given[0].square().sum((0, 1))

    hooks = [layer.register_forward_pre_hook(add) for layer in layers]
    for tokens in calibration:
        model.base_model(tokens)
    for layer, hook in zip(layers, hooks, strict=True):
        hook.remove()
        order = (layer.weight.abs() * squares[layer].sqrt()).argsort()
        layer.weight.scatter_(1, order[:, : round(sparsity * layer.in_features)], 0)


@torch.inference_mode()
def generate(folder: Path, count: int) -> tuple[float, float]:
    """Return the tokens a second, and this process's peak memory in MB."""
    model: Any = bandloom.torch.load(folder)
    prompt = torch.arange(8)[None]
    options = {"min_new_tokens": count, "max_new_tokens": count, "pad_token_id": 0}
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        model.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=False, **options)
        seconds.append(time.perf_counter() - start)
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return count / min(seconds), int(peak) * 1024 / 1e6


def measured(model: Any, is_pruned: bool, count: int) -> tuple[float, float, float]:
    """In bfloat16: the speed, the MB of its file, and the peak memory."""
    with TemporaryDirectory() as name:
        folder = Path(name) / "dense"
        copy.deepcopy(model).bfloat16().save_pretrained(folder)
        if is_pruned:
            program = Path(sys.executable).with_name("bandloom")
            flags = ["sparse", "pack", "--min-sparsity=0.01"]
            subprocess.run(
                [program, *flags, folder, folder := Path(name) / "packed"],
                check=True,
                stdout=subprocess.DEVNULL,
            )
        size = sum(path.stat().st_size for path in folder.glob("*.safetensors")) / 1e6
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            speed, peak = pool.submit(generate, folder, count).result()
    return speed, size, peak


def check_logits(pruned: Any, tokens: torch.Tensor) -> None:
    sparse = copy.deepcopy(pruned)
    bandloom.torch.accelerate(sparse, min_sparsity=0.01)
    wanted = pruned(tokens).logits
    if not (sparse(tokens).logits - wanted).norm() < 1e-4 * wanted.norm():
        sys.exit("the sparse layers give other logits than the dense ones")


def show(name: str, score: float, *figures: float) -> None:
    cells = [f"{figure:.0f}" for figure in figures] or [""] * 3
    print(f"| {name} | {score:.1f} | {' | '.join(cells)} |", flush=True)


def sparsity(text: str) -> float | str:
    return text if text == "2:4" else float(text)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder"
    )
    parser.add_argument(
        "--sparsity",
        type=sparsity,
        nargs="+",
        default=[0.3, 0.5, "2:4", 0.7],
        help="fractions, or 2:4",
    )
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate")
    parser.add_argument("--windows", type=int, default=64, help=f"of {WINDOW} tokens, to calibrate")
    arguments = parser.parse_args()

    LIBRARY.logging.disable_progress_bar()
    dense = LIBRARY.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    tokenizer = LIBRARY.AutoTokenizer.from_pretrained(arguments.model)
    calibration = windows(tokenizer, texts()[0], arguments.windows)
    scored = windows(tokenizer, texts()[1], max(arguments.windows * 3 // 8, 1))
    print("| Weights | Perplexity | Tokens a second | File, MB | Peak memory, MB |")
    print("|---|---|---|---|---|")
    show("dense", perplexity(dense, scored), *measured(dense, False, arguments.tokens))
    for zeros in arguments.sparsity:
        name = zeros if isinstance(zeros, str) else f"{zeros:.0%} zeros"
        model, began = copy.deepcopy(dense), time.perf_counter()
        bandloom.torch.prune(model, zeros, calibration=calibration)
        print(f"pruning took {time.perf_counter() - began:.0f} s", file=sys.stderr)
        check_logits(model, scored[0][:, :32])
        show(name, perplexity(model, scored), *measured(model, True, arguments.tokens))
        if zeros == 0.5:
            activation_weighted(model := copy.deepcopy(dense), zeros, calibration)
            show(f"{name}, by weight times input", perplexity(model, scored))
            bandloom.torch.prune(model := copy.deepcopy(dense), zeros)
            show(f"{name}, by magnitude", perplexity(model, scored))
    if not shutil.which("llama-bench") or dense.config.model_type != "llama":
        print("With llama.cpp on the PATH, a Llama model is compared with it too.", file=sys.stderr)
        return
    for kind in ("Q8_0", "Q4_K_M"):
        model = copy.deepcopy(dense)
        figures = quantised_by_llama_cpp(model, kind, arguments.tokens)
        show(f"llama.cpp, {kind}", perplexity(model, scored), *figures)


if __name__ == "__main__":
    main()
