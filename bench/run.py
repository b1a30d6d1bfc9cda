"""Runs the suites, prints their tables, and writes them as JSON and into the manual."""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from datetime import date
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2

import bandloom as bl
from bench.pages import TOPICS, page_for, write_pages
from bench.peers import set_peer_threads
from bench.product_peers import library_versions
from bench.report import format_row, format_summary
from bench.results import Results
from bench.settings import Settings
from bench.suites import SUITES, USUAL_SUITES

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
    "torchvision",
    "pyvips-binary",
    "kornia-rs",
]


def _run_suite(name: str, settings: Settings) -> dict[str, Any]:
    suite = SUITES[name]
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
    parser.add_argument("--page", choices=TOPICS, help="by default that of the instruction set")
    parser.add_argument("--cases", nargs="+", default=[], help="only these, such as R1 R7")
    parser.add_argument("--threads", nargs="+", type=int, help="1 and all by default")
    parser.add_argument("--seed", type=int, help="of the random shapes; today's date by default")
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
    parser.add_argument(
        "--release", type=Path, default=Path("build/release/site"), help="of its package"
    )
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
    parser.add_argument("--resume", action="store_true", help="keep the suites in --json")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(SUITES)}")
    if arguments.seed is None and arguments.resume and arguments.json.exists():
        arguments.seed = json.loads(arguments.json.read_text())["draws"][0]
    if arguments.seed is None:
        # Nothing can have been tuned on it.
        arguments.seed = int(date.today().strftime("%Y%m%d"))
    return arguments


def _start_report(arguments: argparse.Namespace) -> dict[str, Any]:
    versions = {name: version(name) for name in _PACKAGES} | {"opencv": cv2.__version__}
    set_up = {
        "machine": bl.info() | {"tuning_cache": None},
        "versions": versions | library_versions(),
        "draws": [arguments.seed, arguments.random_count],
        "cases": arguments.cases,
    }
    if not arguments.resume or not arguments.json.exists():
        return set_up | {"date": date.today().isoformat(), "tables": []}
    report: dict[str, Any] = json.loads(arguments.json.read_text())
    if differing := [key for key in set_up if report.get(key) != set_up[key]]:
        raise SystemExit(f"{arguments.json} cannot be resumed: its entry {differing[0]!r} differs")
    return report


def _runs(names: list[str], thread_counts: list[int]) -> list[tuple[str, int]]:
    return [
        (name, threads)
        for name in names
        for threads in (thread_counts if SUITES[name].also_on_one_thread else thread_counts[-1:])
    ]


def main() -> None:
    arguments = _parse_arguments()
    report = _start_report(arguments)
    print(report["machine"], report["versions"], sep="\n")
    tables = {(table["suite"], table["threads"]): table for table in report["tables"]}
    usual_threads = sorted({1, bl.get_num_threads()})
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    page = TOPICS.get(arguments.page) or page_for(bl.info()["isa"])
    usual = page.suites if page else USUAL_SUITES
    for name, threads in _runs(arguments.suites or usual, arguments.threads or usual_threads):
        if (name, threads) in tables and not arguments.suites:
            continue
        folders = (arguments.matrices, arguments.models, arguments.photos, arguments.release)
        settings = Settings(
            threads, arguments.cases, arguments.seed, arguments.random_count, *folders
        )
        tables[name, threads] = _run_in_new_process(name, settings)
        report["tables"] = list(tables.values())
        arguments.json.write_text(json.dumps(report, indent=1))
    print(f"\nWrote {arguments.json}")
    if page and not arguments.cases and tables.keys() >= set(_runs(usual, usual_threads)):
        write_pages(Results(report), page, Path(__file__).parents[1])
        print(f"Wrote the tables of docs/performance-{page.name}.md")
