"""Prunes a Hugging Face language model, and compares it dense in torch and sparse in Bandloom.

Pruning without retraining costs quality: the perplexities that this prints show how much.
"""

import argparse
import copy
import sys
import time
from typing import Any

import torch
import transformers

import bandloom.torch

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
TEXT = (
    "A loom holds the warp threads under tension, so that the weaver can pass the weft over and "
    "under them. The oldest looms were simple frames, and the cloth was no wider than an arm."
)
ROUNDS = 3


def load_first(names: list[str]) -> tuple[Any, Any]:
    library: Any = transformers
    for name in names:
        try:
            model = library.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
            print(f"model: {name}")
            return model.eval(), library.AutoTokenizer.from_pretrained(name)
        except OSError as error:
            print(f"{name} cannot be had: {error}", file=sys.stderr)
    sys.exit(1)


def megabytes(model: torch.nn.Module) -> float:
    layers = [m for m in model.modules() if isinstance(m, bandloom.torch.SparseLinear)]
    matrices = {layer.matrix for layer in layers}
    return (sum(p.nbytes for p in model.parameters()) + sum(m.nbytes for m in matrices)) / 1e6


def perplexity(model: Any, tokens: torch.Tensor) -> float:
    return float(model(tokens, labels=tokens).loss.exp())


def tokens_per_second(model: Any, prompt: torch.Tensor, count: int) -> float:
    start = time.perf_counter()
    model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        min_new_tokens=count,
        max_new_tokens=count,
        do_sample=False,
        pad_token_id=0,
    )
    return count / (time.perf_counter() - start)


def accelerated_copy(model: torch.nn.Module) -> Any:
    sparse = copy.deepcopy(model)
    bandloom.torch.accelerate(sparse, min_sparsity=0.01)
    return sparse


def compare_logits(dense: Any, sparse: Any, tokens: torch.Tensor) -> None:
    """In bfloat16 each rounds in its own way, so both are held against float32."""
    wide = copy.deepcopy(dense).float()
    exact = wide(tokens).logits
    models = {"sparse float32": accelerated_copy(wide), "dense bf16": dense, "sparse bf16": sparse}
    errors = {
        name: float((model(tokens).logits - exact).norm() / exact.norm())
        for name, model in models.items()
    }
    print("relative error of the logits against the dense pruned model in float32:")
    for name, error in errors.items():
        print(f"  {name:15} {error:.1e}")
    if not errors["sparse float32"] < 1e-4:
        sys.exit("the logits do not match")


def sparsity(text: str) -> float | str:
    return text if text == "2:4" else float(text)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help=f"a name or a folder; by default {MODELS[0]}")
    parser.add_argument("--sparsity", type=sparsity, default=0.5, help="a fraction, or 2:4")
    parser.add_argument("--tokens", type=int, default=32, help="how many to generate")
    arguments = parser.parse_args()

    dense, tokenizer = load_first([arguments.model] if arguments.model else MODELS)
    tokens = tokenizer(TEXT, return_tensors="pt").input_ids
    before = perplexity(dense, tokens)
    layers = bandloom.torch.prune(dense, arguments.sparsity)
    sparse = accelerated_copy(dense)
    print(f"pruned {len(layers)} layers to {arguments.sparsity}")
    print("Pruning without retraining costs quality: the perplexity of a short text went from")
    print(f"  {before:.1f} to {perplexity(dense, tokens):.1f}")
    compare_logits(dense, sparse, tokens)

    models = {"dense, torch": dense, "sparse, Bandloom": sparse}
    speeds = dict.fromkeys(models, 0.0)
    for name in list(models) * ROUNDS:
        speed = tokens_per_second(models[name], tokens[:, :8], arguments.tokens)
        speeds[name] = max(speeds[name], speed)
    for name, model in models.items():
        print(f"{name:17} {speeds[name]:5.1f} tokens/s, {megabytes(model):4.0f} MB of weights")


if __name__ == "__main__":
    main()
