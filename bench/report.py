"""Rows of times, their ratios, and how they are printed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

_LIMITS = ("floor", "peak")
# Other ways to use Bandloom, and a peer in another precision.
_VARIANTS = (
    "unpacked",
    "separate",
    "planar",
    "direct",
    "columns",
    "int8",
    "f32",
    "from_csr",
    "tuned",
    "release",
    "out",
    "alone",
    "unrestored",
    "fast",
    "onnxruntime_f32",
)
# Peers whose own ratio is reported.
_NAMED = ("torch", "mkl_csr", "onnxruntime")

# Why each of some peers was not timed.
Dropped = dict[str, str]
DISAGREES, FAILS = "gives another result", "fails"


def is_ours(name: str) -> bool:
    """A name may go on with a case after a space, and a set-up after a slash."""
    return re.split("[ /]", name)[0] in {"bandloom", "copy", *_LIMITS, *_VARIANTS}


@dataclass(frozen=True)
class Row:
    name: str
    description: str
    times: dict[str, float]
    unit: str = "ms"
    note: str = ""
    dropped: Dropped = field(default_factory=dict)

    def winner(self) -> str:
        """The fastest peer, if there is one."""
        peers = (name for name in self.times if not is_ours(name))
        return min(peers, key=self.times.__getitem__, default="")

    def ratios(self) -> dict[str, float]:
        """Another's time over ours: above 1, we are faster."""
        if self.unit == "dB":
            return {}
        others = {
            name: self.times[name]
            for name in (*_NAMED, "copy", *_LIMITS, *_VARIANTS)
            if name in self.times
        }
        if peers := [time for name, time in self.times.items() if not is_ours(name)]:
            others = {"fastest peer": min(peers), **others}
        if "dense" in self.times:
            dense = (t for name, t in self.times.items() if not is_ours(name) and name != "mkl_csr")
            others["dense peer"] = min(dense)
        # MKL's CSR product takes x as (K, N), so it is held against ours in that order.
        ours = {"mkl_csr": "columns"}
        return {
            name: time / self.times[ours.get(name, "bandloom")] for name, time in others.items()
        }


def _ratio(name: str, ratio: float) -> str:
    return f"{ratio:.0%} of {name}" if name in _LIMITS else f"{ratio:.2f}x {name}"


def format_row(row: Row) -> str:
    times = ", ".join(f"{name} {time:.4g}" for name, time in row.times.items())
    ratios = ", ".join(_ratio(*item) for item in row.ratios().items())
    notes = "; ".join([row.note, *(f"{peer} {why}" for peer, why in row.dropped.items())])
    return f"{row.name:5} {row.description:52} {ratios}\n{'':6}  {row.unit}: {times}  {notes}"


def format_summary(rows: Sequence[Row]) -> str:
    lines = []
    for name in dict.fromkeys(name for row in rows for name in row.ratios()):
        ratios = {row.name: row.ratios()[name] for row in rows if name in row.ratios()}
        worst = min(ratios, key=ratios.__getitem__)
        mean = _ratio(name, geometric_mean(ratios.values()))
        lines.append(f"geometric mean {mean}; worst {_ratio(name, ratios[worst])} on {worst}")
    return "\n".join(lines)
