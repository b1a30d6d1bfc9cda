"""`bandloom convert`, once the program has parsed its arguments. It imports torch."""

import contextlib
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from bandloom import _native
from bandloom._convert import convert, load
from bandloom._torch_export import first_line


@contextlib.contextmanager
def _without_output() -> Iterator[None]:
    """When an export fails, torch's C++ prints the whole graph."""
    kept = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)


def main(source: str, target: str, tile: str, force: str) -> None:
    """A `tile` of 0 leaves the choice to `convert`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    failure = f"cannot convert {source!r}"
    try:
        if os.path.exists(target) and os.path.samefile(source, target):
            raise ValueError("the output is that file itself, which would be lost")
        with _without_output(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            loaded = load(Path(source))
            conversion = convert(loaded, int(tile) or None)
    except OSError as error:
        sys.exit(f"bandloom: {failure}: {error.strerror or error}")
    except Exception as error:  # Someone else's network may raise anything.
        sys.exit(f"bandloom: {failure}: {first_line(error)}")
    try:
        _native.write_file(os.fsencode(target), conversion.data, bool(force))
    except (OSError, ValueError) as error:
        sys.exit(f"bandloom: {first_line(error)}")
    print(f"{target!r}: {loaded.architecture.name} x{loaded.scale}, {conversion.summary}")
