"""The JSON of `make gpu-check`, which is whole after every entry."""

import json
import threading
from datetime import date
from pathlib import Path
from typing import Any


class Results:
    """One process writes it at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()

    @classmethod
    def start(cls, path: Path, is_rehearsal: bool) -> "Results":
        results = cls(path)
        head = {"version": 1, "date": str(date.today()), "is_rehearsal": is_rehearsal}
        results._write(head | {"steps": {}, "machine": {}, "cases": {}})
        return results

    def read(self) -> dict[str, Any]:
        content: dict[str, Any] = json.loads(self.path.read_text())
        return content

    def add(self, section: str, name: str, entries: dict[str, Any]) -> None:
        with self._lock:
            content = self.read()
            content[section].setdefault(name, {}).update(entries)
            self._write(content)

    def _write(self, content: dict[str, Any]) -> None:
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps(content, indent=1))
        partial.replace(self.path)
