"""The steps of `make gpu-check` that use torch. A rehearsal runs them on the host's tensors."""

import argparse
import contextlib
import math
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bandloom import testing
from bench.gpu.cases import RESIZES, STAGED_RESIZES, GpuCase, Work
from bench.gpu.product_cases import CONVOLUTIONS, MATMULS, SPARSE, UPSCALERS
from bench.gpu.results import Results

CASES = [*RESIZES, *STAGED_RESIZES, *MATMULS, *CONVOLUTIONS, *UPSCALERS, *SPARSE]
_CALLS_IN_GRAPH = 4


class _Bench:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.rehearses = results.read()["is_rehearsal"]
        self.device = "cpu" if self.rehearses else "cuda"

    def new(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        tensor = torch.empty(shape, dtype=dtype, device=self.device)
        return tensor.random_(256) if dtype == torch.uint8 else tensor.uniform_(-1, 1)

    def work_of(self, case: GpuCase) -> Work:
        torch.manual_seed(0)
        return case.make(self.new, 16 if self.rehearses else 1)

    def wall_seconds(self, call: Callable[[], object], calls: int = 5) -> float:
        """Of one call among several in a row, with what the host spends on it."""
        wait: Callable[[], None] = (lambda: None) if self.rehearses else torch.cuda.synchronize
        call()
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    def seconds(self, call: Callable[[], object]) -> float:
        """On the GPU alone: the median of the replays of a graph."""
        once = self.wall_seconds(call, 1)
        if self.rehearses or once > 0.02:
            return once
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(_CALLS_IN_GRAPH):
                call()
        marks: list[Any] = [torch.cuda.Event(enable_timing=True) for _ in range(9)]  # type: ignore[no-untyped-call]
        for mark in marks:
            graph.replay()
            mark.record()
        torch.cuda.synchronize()
        spans = [marks[i].elapsed_time(marks[i + 1]) for i in range(len(marks) - 1)]
        return float(statistics.median(spans)) / 1e3 / _CALLS_IN_GRAPH

    def self_test(self) -> bool:
        facts = testing.self_test()
        self.results.add("machine", "gpu", facts | {"torch": torch.__version__})
        print(facts)
        return not any(facts["faults"].values())

    def ceilings(self) -> None:
        source = self.new((1 << (12 if self.rehearses else 28),), torch.float32)
        copy = self.seconds(partial(torch.empty_like(source).copy_, source))
        side = 64 if self.rehearses else 8192
        a = self.new((side, side), torch.bfloat16)
        rates = {
            "copy": 2 * source.nbytes / copy,
            "flops": 2 * side**3 / self.seconds(lambda: a @ a),
        }
        self.results.add("machine", "ceilings", rates)

    def eager(self, case: GpuCase) -> None:
        record = partial(self.results.add, "cases", case.name)
        work = self.work_of(case)
        ours, peer = partial(work.ours, *work.operands), partial(work.peer, *work.operands)
        expected = result = ours()
        read = work.read_bytes or sum(operand.nbytes for operand in work.operands)
        record(
            {"description": case.description, "targets": case.targets, "peer_name": work.peer_name}
        )
        record({"bytes": read + result.nbytes, "flops": work.flops})
        try:
            expected = peer()
            record({"peer": self.seconds(peer), "peer_wall": self.wall_seconds(peer)})
        except RuntimeError as error:
            record({"peer_error": str(error).splitlines()[0]})
        bound = work.tolerance * float(expected.float().abs().max())
        times = {}
        for name, call in testing.candidates(ours).items():
            error_found = float((call().float() - expected.float()).abs().max())
            if not error_found <= bound:
                raise AssertionError(
                    f"{name} is {error_found} off the peer, where {bound} is allowed"
                )
            times[name] = self.seconds(call)
        record({"candidates": times, "wall": self.wall_seconds(ours)})

    def compiled(self, case: GpuCase) -> None:
        if not case.is_compiled or "peer" not in self.results.read()["cases"].get(case.name, {}):
            return
        work = self.work_of(case)
        torch.compiler.reset()
        # A bare machine may lack Python's headers, which the compiler for the host needs.
        compiled = torch.compile(work.peer, backend="aot_eager" if self.rehearses else "inductor")
        self.results.add(
            "cases", case.name, {"compiled": self.seconds(partial(compiled, *work.operands))}
        )

    def each_case(self, part: str, only: str, until: float) -> bool:
        """A case that fails is recorded, and the others go on."""
        passed = True
        for case in CASES:
            if not case.name.startswith(only) or time.time() > until:
                continue
            try:
                getattr(self, part)(case)
            except Exception:
                traceback.print_exc()
                self.results.add(
                    "cases", case.name, {f"{part}_error": traceback.format_exc()[-600:]}
                )
                passed = False
        return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("part", choices=["self-test", "eager", "compiled"])
    parser.add_argument("--until", type=float, default=math.inf)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    bench = _Bench(Results(arguments.results))
    if arguments.part == "self-test":
        return 0 if bench.self_test() else 1
    torch.backends.cudnn.benchmark = True
    with torch.no_grad(), testing.backend("cuda") if bench.rehearses else contextlib.nullcontext():
        if arguments.part == "eager":
            bench.ceilings()
        return 0 if bench.each_case(arguments.part, arguments.only, arguments.until) else 1


if __name__ == "__main__":
    sys.exit(main())
