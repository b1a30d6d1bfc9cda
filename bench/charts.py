"""The charts of the manual."""

from pathlib import Path
from typing import Any

from bench.results import PEER, Results, ratios_of, show_ratio
from bench.tables import TIMES
from bench.tuning import OPERATORS

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "bandloom", "font.size": 9}
_BARS = {
    "resize": {
        "R1": "bilinear, 256 planes doubled",
        "R3": "the same, channels last",
        "R2": "the same in float16",
        "R8": "bicubic, a picture doubled",
        "R12": "antialiased bicubic, 1080p to 224²",
        "R10": "nearest, small planes",
    },
    "bytes": {"R15": "Lanczos, a uint8 photo"},
    "shuffle": {"P2": "pixel shuffle"},
    "matmul-f32": {"G1": "matmul, 1024³"},
    "conv-f32": {"C1": "convolution, 64 channels", "C9": "depthwise convolution"},
    "sparse-bf16": {"S1-70-1": "70% sparse bfloat16 by a vector"},
    "models": {"M1-f32": "ESPCN", "M2-f32": "Real-ESRGAN video"},
}


def _draw_cases(axes: Any, results: Results) -> None:
    bars = {
        label: row.ratios()[PEER]
        for suite, cases in _BARS.items()
        for name, label in cases.items()
        for row in results.rows(suite)
        if row.name == name
    }
    colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in bars.values()]
    drawn = axes.barh(list(bars), list(bars.values()), color=colours)
    axes.bar_label(drawn, [show_ratio(ratio) + TIMES for ratio in bars.values()], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("times as fast as the fastest peer, on all threads")


def _draw_random(axes: Any, results: Results) -> None:
    for operator in OPERATORS:
        ratios = sorted(ratios_of(results.rows(f"random-{operator}")))
        axes.plot(
            [100 * (i + 0.5) / len(ratios) for i in range(len(ratios))], ratios, label=operator
        )
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(
        xlabel="% of the problems, the worst first", ylabel="times as fast as the fastest peer"
    )
    axes.legend(frameon=False)


def write_charts(results: Results, folder: Path) -> None:
    # Late, so that the timed processes do not load it.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    for name, draw in {"speed.svg": _draw_cases, "random.svg": _draw_random}.items():
        with rc_context(_STYLE):
            figure = Figure((7, 3.6), layout="constrained")
            axes = figure.subplots()
            axes.spines[["top", "right"]].set_visible(False)
            draw(axes, results)
            metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(folder / name, metadata=metadata)
