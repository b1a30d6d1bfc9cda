"""`make gpu-check`: builds the kernels, tests them, and times them, within nine minutes.

Each step is a process of its own, so that a fault on the GPU ends only that step.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.gpu import page
from bench.gpu.results import Results

_SECONDS = 520
_WORK = Path("build/gpu-check")
_SANITIZERS = ("memcheck", "racecheck", "synccheck")
_NOT_RUN = "did not run"


def _outcome_of(
    command: list[str], environment: dict[str, str], seconds: float
) -> tuple[str, bytes]:
    """What a sanitizer has started must end with it, or it would share the GPU with the timings."""
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired as late:
            return "timed out", late.stdout or b""
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        return "failed" if process.returncode else "passed", output


class _Steps:
    def __init__(self, folder: Path, results: Results, environment: dict[str, str]) -> None:
        self.folder = folder
        self.results = results
        self.environment = environment
        self.end = time.time() + _SECONDS

    def run(self, name: str, command: list[str], seconds: float, **variables: str) -> bool:
        """Its output goes to one log, and the end of a failure's to the results too."""
        start = time.time()
        try:
            seconds = max(min(seconds, self.end - start), 1)
            outcome, output = _outcome_of(command, {**self.environment, **variables}, seconds)
            # compute-sanitizer exits with 0 even if it cannot start the tests, as without a driver.
            if name in _SANITIZERS and outcome == "passed" and b"[  PASSED  ]" not in output:
                outcome = _NOT_RUN
        except OSError as error:
            outcome, output = "failed", str(error).encode()
        text, took = output.decode(errors="replace"), round(time.time() - start, 1)
        with (self.folder / "gpu-check.log").open("a") as log:
            log.write(f"==== {name}\n{text}\n")
        tail = "" if outcome == "passed" else text[-1500:]
        self.results.add("steps", name, {"outcome": outcome, "seconds": took, "output": tail})
        print(f"{name}: {outcome} in {took} s\n{tail}".strip())
        return outcome == "passed"


def _build(steps: _Steps, rehearses: bool) -> bool:
    folder = str(_WORK / "kernels")
    gpu = "90-real" if rehearses else "native"
    configure = ["cmake", "-S", "src/cuda/kernels", "-B", folder]
    build = ["cmake", "--build", folder, "--parallel", str(os.cpu_count())]
    return steps.run(
        "configure", [*configure, f"-DCMAKE_CUDA_ARCHITECTURES={gpu}"], 60
    ) and steps.run("build", build, 150)


def _test(steps: _Steps, kit: Path, rehearses: bool) -> None:
    tests = [str(kit / "cuda_tests"), "--gtest_brief=1"]
    pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    suites = ["tests/cuda/test_functions.py", "tests/cuda/test_on_hardware.py"]
    jobs = {
        "C++ suite": (tests, "0.1" if rehearses else "1"),
        "Python suite": (pytest + suites, "1"),
    }
    for tool in _SANITIZERS:
        # The suite has calls that must fail, and the emulator never starts CUDA.
        options = ["--report-api-errors", "no", "--require-cuda-init", "no" if rehearses else "yes"]
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *options]
        jobs[tool] = (sanitizer + tests, "0.02" if rehearses else "0.1")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, (command, effort) in jobs.items():
            pool.submit(steps.run, name, command, 140, BANDLOOM_TEST_EFFORT=effort)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make gpu-check", description=__doc__)
    parser.add_argument("--kit", type=Path, required=True)
    parser.add_argument(
        "--out", type=Path, default=_WORK, help="the folder of the JSON and the log"
    )
    parser.add_argument("--rehearse", action="store_true", help="in the emulator, on tiny cases")
    parser.add_argument("--only", default="", help="times only the cases whose names begin so")
    parser.add_argument("--no-tests", action="store_true")
    arguments = parser.parse_args()
    folder, kit, rehearses = arguments.out, arguments.kit, arguments.rehearse

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gpu-check.log").write_text("")
    results = Results.start(folder / "gpu-check.json", rehearses)
    steps = _Steps(folder, results, dict(os.environ))
    if _build(steps, rehearses):
        built = (_WORK / "kernels/libbandloom_cuda.so").resolve()
        emulator = kit / "site/bandloom/testing/libbandloom_cuda_emulator.so"
        paths = [str(kit / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        steps.environment |= {
            "BANDLOOM_CUDA_LIBRARY": str(emulator if rehearses else built),
            "BANDLOOM_TUNING_CACHE": "",
            "LD_LIBRARY_PATH": os.pathsep.join(paths),
        }
        measure = [sys.executable, "-m", "bench.gpu.measure", str(results.path)]
        steps.run("self-test", [*measure, "self-test"], 60)
        if not arguments.no_tests:
            _test(steps, kit, rehearses)
        # Compiling is slow, so it comes last, and gets the time that is left.
        for part in ("eager", "compiled"):
            until = ["--until", str(steps.end - 15), "--only", arguments.only]
            steps.run(f"{part} timings", [*measure, part, *until], _SECONDS)
    print(page.render(results.read()))
    allowed = {"passed", _NOT_RUN} if rehearses else {"passed"}
    return 0 if all(step["outcome"] in allowed for step in results.read()["steps"].values()) else 1


if __name__ == "__main__":
    sys.exit(main())
