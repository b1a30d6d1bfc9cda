"""Holds a back end to seeded problems whose results are known."""

from bandloom.testing._backend import available_backends, backend, self_test
from bandloom.testing._candidates import candidates
from bandloom.testing._problems import OPERATORS, Problem, problem

__all__ = [
    "OPERATORS",
    "Problem",
    "available_backends",
    "backend",
    "candidates",
    "problem",
    "self_test",
]
