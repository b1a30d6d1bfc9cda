"""Puts a run's tables and charts into the manual."""

import re
from pathlib import Path

from bench.charts import write_charts
from bench.results import Results
from bench.tables import TABLES

PAGES = ("README.md", "docs/performance.md")
_PLACE = re.compile(r"(<!-- bench: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(text: str, results: Results) -> str:
    return _PLACE.sub(lambda place: f"{place[1]}{TABLES[place[2]](results)}\n{place[3]}", text)


def write_pages(results: Results, root: Path) -> None:
    texts = {root / page: filled((root / page).read_text("utf-8"), results) for page in PAGES}
    write_charts(results, root / "docs")
    for path, text in texts.items():
        path.write_text(text, "utf-8")
