"""Puts a run's tables and its chart into a page of the manual, and into the README."""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.charts import write_chart
from bench.headlines import with_column
from bench.results import Results
from bench.suites import SUITES, USUAL_SUITES
from bench.tables import TABLES

_PLACE = re.compile(r"(<!-- bench: (\S+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


@dataclass(frozen=True)
class Page:
    name: str
    suites: list[str]
    column: int | None = None  # in the README, for the page of an instruction set


_AVX2 = Page(
    "avx2",
    [
        *("resize", "allocate", "bytes", "pillow", "preprocess", "matmul-f32", "conv-f32"),
        *("short", "models", "model-files", "upscale"),
        *(name for name in SUITES if name.startswith("random")),
    ],
    column=1,
)
_AVX512 = Page("avx512", USUAL_SUITES, column=2)
TOPICS = {
    page.name: page
    for page in (
        Page("resize", ["resize", "release", "periodic", "shrink", "new-outputs", "beside-torch"]),
        Page("files", ["jpeg", "loader", "thumbnails"]),
        Page("sparse", ["sparse-few"]),
        Page("upscaling", ["upscale-quality", "upscale-restoring", "architectures"]),
    )
}


def page_for(isa: str) -> Page | None:
    """One machine's figures never replace those of another kind."""
    return _AVX2 if isa == "avx2" else _AVX512 if isa.startswith("avx512") else None


def write_pages(results: Results, page: Page, root: Path) -> None:
    def filled(place: re.Match[str]) -> str:
        if place[2] == "headline" and page.column is not None:
            table = with_column(place[3], page.column, results)
        else:
            table = TABLES[place[2]](results)
        return f"{place[1]}{table}\n{place[4]}"

    paths = [root / f"docs/performance-{page.name}.md"]
    if page.column is not None:
        paths.append(root / "README.md")
        write_chart(results, root / f"docs/random-{page.name}.svg")
    texts = {path: _PLACE.sub(filled, path.read_text("utf-8")) for path in paths}
    for path, text in texts.items():
        path.write_text(text, "utf-8")
