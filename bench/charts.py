"""The chart of the manual."""

from pathlib import Path
from typing import Any

from bench.results import Results, ratios_of
from bench.tuning import OPERATORS

_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "bandloom", "font.size": 9}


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


def write_chart(results: Results, path: Path) -> None:
    # Late, so that the timed processes do not load it.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE):
        figure = Figure((7, 3.6), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        _draw_random(axes, results)
        figure.savefig(path, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
