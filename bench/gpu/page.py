"""Makes the performance page from the JSON of `make gpu-check`.

python -m bench.gpu.page gpu-check.json docs/performance-cuda.md
"""

import sys
from pathlib import Path
from typing import Any

from bench.gpu.results import Results

_METHOD = """\
Times are on the GPU alone, as medians of the replays of a graph. *Copy* is the share of the
speed of a plain copy of the input's and the output's bytes. *Peer* is how many times as fast
Bandloom is as the faster of the peer's eager and compiled forms; *with host* is the same for
eager calls in a row. Bandloom's time is that of its untuned plan, and the last column has the
tuner's best candidate where that is 3% faster."""


def _row(name: str, case: dict[str, Any], ceilings: dict[str, float]) -> str:
    if "candidates" not in case:
        return f"| {name} | {case.get('description', '')} | failed | | | | | |"
    times = case["candidates"]
    own, best = times["untuned"], min(times, key=times.__getitem__)
    found = {"copy": case["bytes"] / ceilings["copy"] / own}
    if "peer" in case:
        found["peer"] = min(case["peer"], case.get("compiled", case["peer"])) / own
    misses = [
        f"{what} {want:g}" for what, want in case["targets"].items() if found.get(what, want) < want
    ]
    peer = f"{found['peer']:.2f} ({case['peer_name']}" if "peer" in found else "(it fails"
    cells = [
        name,
        case["description"],
        f"{own * 1e6:.0f}"
        + (f" ({case['flops'] / own / 1e12:.0f} TFLOP/s)" if case["flops"] else ""),
        f"{found['copy']:.0%}",
        peer + (")" if "compiled" in case or "peer" not in case else ", eager only)"),
        f"{case['peer_wall'] / case['wall']:.2f}" if "peer" in found else "",
        ", ".join(misses),
        f"{best}, {own / times[best]:.2f} times as fast" if own > 1.03 * times[best] else "",
    ]
    return f"| {' | '.join(cells)} |"


def render(results: dict[str, Any]) -> str:
    gpu, ceilings = results["machine"].get("gpu"), results["machine"].get("ceilings")
    steps = ", ".join(f"{name} {step['outcome']}" for name, step in results["steps"].items())
    if gpu is None or ceilings is None:
        return f"Nothing was timed: {steps}.\n"
    title = (
        "A rehearsal in the emulator, whose times mean nothing"
        if results["is_rehearsal"]
        else "Performance on a GPU"
    )
    lines = [
        f"# {title}\n",
        f"`make gpu-check` ran on {gpu['name']} with torch {gpu['torch']},",
        f"on {results['date']}: {steps}.",
        f"It copies {ceilings['copy'] / 1e12:.2f} TB/s,",
        f"and multiplies bf16 at {ceilings['flops'] / 1e12:.0f} TFLOP/s.\n",
        _METHOD + "\n",
        "| Case | | µs | Copy | Peer | With host | Misses | Tuned |",
        "|---|---|---|---|---|---|---|---|",
        *(_row(name, case, ceilings) for name, case in results["cases"].items()),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    measured = Results(Path(sys.argv[1])).read()
    if measured["is_rehearsal"]:
        sys.exit("That is a rehearsal. Only a run on a GPU makes the page.")
    Path(sys.argv[2]).write_text(render(measured))
