"""Runs calls on the cost model."""

import os
import tempfile
from pathlib import Path
from unittest import mock

from bandloom import testing

TRACER = Path(__file__).parents[2] / "build/dev/tests/ascend/libbandloom_ascend_tracer.so"


def trace_of(call, cores=24):
    with tempfile.NamedTemporaryFile("r") as file:
        settings = {
            "BANDLOOM_ASCEND_LIBRARY": str(TRACER),
            "BANDLOOM_SIMULATED_CORES": str(cores),
            "BANDLOOM_TRACE": file.name,
        }
        with mock.patch.dict(os.environ, settings), testing.backend("ascend"):
            call()
        return file.read()


def ways_of(call):
    """By the names of the planners' candidates."""
    found = {}
    trace_of(lambda: found.update(testing.candidates(call)), cores=1)
    return found
