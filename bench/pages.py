"""Puts a run's tables and its chart into the page of its instruction set, and into the README."""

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
    column: int  # in the README
    suites: list[str]


_AVX2 = Page(
    "avx2",
    1,
    [
        *("resize", "allocate", "bytes", "pillow", "preprocess", "matmul-f32", "conv-f32"),
        *("short", "models", "model-files", "upscale"),
        *(name for name in SUITES if name.startswith("random")),
    ],
)
_AVX512 = Page("avx512", 2, USUAL_SUITES)


def page_for(isa: str) -> Page | None:
    """One machine's figures never replace those of another kind."""
    return _AVX2 if isa == "avx2" else _AVX512 if isa.startswith("avx512") else None


def write_pages(results: Results, page: Page, root: Path) -> None:
    def filled(place: re.Match[str]) -> str:
        is_shared = place[2] == "headline"
        table = (
            with_column(place[3], page.column, results) if is_shared else TABLES[place[2]](results)
        )
        return f"{place[1]}{table}\n{place[4]}"

    paths = [root / "README.md", root / f"docs/performance-{page.name}.md"]
    texts = {path: _PLACE.sub(filled, path.read_text("utf-8")) for path in paths}
    write_chart(results, root / f"docs/random-{page.name}.svg")
    for path, text in texts.items():
        path.write_text(text, "utf-8")
