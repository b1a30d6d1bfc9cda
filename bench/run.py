"""Runs the suites, prints their tables and writes them as JSON."""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2

import bandloom as bl
from bench.peers import set_peer_threads
from bench.report import format_row, format_summary
from bench.settings import Settings
from bench.suites import SUITES

# Freed memory stays mapped, so that nobody pays for page faults on a fresh output.
_STEADY_ALLOCATOR = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000"
# The peers' threads still spin from call to call, but sleep 4 ms after their turn and not 200.
_SHORT_SPINS = {"KMP_BLOCKTIME": "4", "OPENBLAS_THREAD_TIMEOUT": "24"}
_PACKAGES = [
    "torch",
    "onnxruntime",
    "pillow",
    "pic-scale",
    "cykooz.resizer",
    "scipy-openblas32",
    "openvino",
    "ncnn",
]


def _run_suite(name: str, settings: Settings) -> dict[str, Any]:
    suite = SUITES[name]
    bl.set_isa(suite.isa or bl.info()["isa"])
    bl.set_num_threads(settings.threads)
    set_peer_threads(settings.threads)
    print(f"\n== {suite.title}; threads: {settings.threads}", flush=True)
    rows = []
    for row in suite.rows(settings):
        print(format_row(row), flush=True)
        rows.append(row)
    print(format_summary(rows), flush=True)
    return {
        "suite": name,
        "isa": bl.info()["isa"],
        "threads": settings.threads,
        "rows": [{**asdict(row), "ratios": row.ratios()} for row in rows],
    }


def _run_in_new_process(name: str, settings: Settings) -> dict[str, Any]:
    """The allocator reads its settings when a process starts."""
    os.environ["GLIBC_TUNABLES"] = "" if SUITES[name].default_allocator else _STEADY_ALLOCATOR
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", *_SHORT_SPINS):
        os.environ.pop(variable, None)
    os.environ.update({} if SUITES[name].keeps_spinning else _SHORT_SPINS, BANDLOOM_TUNING_CACHE="")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_run_suite, name, settings).result()


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--cases", nargs="+", default=[], help="only these, such as R1 R7")
    parser.add_argument("--threads", nargs="+", type=int, help="1 and all by default")
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    parser.add_argument("--random-count", type=int, default=200)
    parser.add_argument(
        "--models", type=Path, default=Path("../shared/data/models"), help="of .onnx files"
    )
    parser.add_argument(
        "--matrices", type=Path, default=Path("../shared/data/sparse/dlmc"), help="of .smtx files"
    )
    parser.add_argument(
        "--photos", type=Path, default=Path("../shared/data/photos"), help="of the test photos"
    )
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(SUITES)}")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    machine = bl.info()
    versions = {name: version(name) for name in _PACKAGES} | {"opencv": cv2.__version__}
    print(machine, versions, sep="\n")
    thread_counts = arguments.threads or sorted({1, machine["threads"]})
    tables: list[dict[str, Any]] = []
    report = {"machine": machine, "versions": versions, "tables": tables}
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    for name in arguments.suites or [name for name in SUITES if not SUITES[name].on_request]:
        suite = SUITES[name]
        if suite.isa is not None and suite.isa not in machine["isas"][1:]:
            print(f"\n== {suite.title}: skipped; the best instruction set is {machine['isas'][0]}")
            continue
        for threads in thread_counts if suite.also_on_one_thread else thread_counts[-1:]:
            settings = Settings(
                threads,
                arguments.cases,
                arguments.seed,
                arguments.random_count,
                arguments.matrices,
                arguments.models,
                arguments.photos,
            )
            tables.append(_run_in_new_process(name, settings))
            arguments.json.write_text(json.dumps(report, indent=1))
    print(f"\nWrote {arguments.json}")
