"""Prints the tables of docs/ascend.md."""

from functools import partial

import numpy as np
from replay import Replay
from traces import trace_of, ways_of

import bandloom as bl


def cycles_of(call, cores=24):
    return Replay(trace_of(call, cores), checks_memory=False).cycles


def table(title, calls):
    rows = [f"| {name} | {cycles_of(call):,} |" for name, call in calls.items()]
    return "\n".join([f"| {title} | Estimated cycles |", "|---|---|", *rows])


def tables():
    planes = np.ones((1, 256, 256, 256), np.float16)
    paths = ways_of(partial(bl.resize_bilinear, planes, (512, 512)))
    yield table(
        "256 planes of 256×256 in f16, doubled",  # noqa: RUF001
        {
            "the Vector path": paths["path: Vector"],
            "dense Cube products": paths["path: dense Cube"],
            "banded Cube products": paths["path: Cube with one buffer"],
            "banded Cube products with double buffers": paths["path: Cube"],
            "each axis by its cheaper path, as is the default": paths["untuned"],
        },
    )

    def product(m, k, n, zeros=0):
        w, x = np.ones((m, k), np.float16), np.ones((k, n), np.float16)
        if zeros == 0:
            return partial(bl.matmul, w, x, bias=x[0], activation="leaky_relu")
        w[np.random.default_rng(0).random(w.shape) < zeros] = 0
        return partial(
            bl.spmm, bl.SparseMatrix.from_dense(w), x, bias=w[:, 0], activation="leaky_relu"
        )

    calls = {}
    for sides in [(4096, 256, 4096), (2048, 2048, 2048)]:
        ways = ways_of(product(*sides))
        calls[f"{sides}, fused"] = ways["untuned"]
        calls[f"{sides}, separate"] = next(ways[name] for name in ways if "fused" in name)
    for name, zeros in [("dense", 0), ("sparse, 70% zeros", 0.7), ("sparse, 90% zeros", 0.9)]:
        calls[f"(512, 512, 512), {name}"] = product(512, 512, 512, zeros)
    yield table("(M, K, N) in f16, with bias and LeakyReLU", calls)


if __name__ == "__main__":
    print(*tables(), sep="\n\n")
