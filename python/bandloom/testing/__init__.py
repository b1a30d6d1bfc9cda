"""Holds a back end to seeded problems whose results are known."""

from bandloom.testing._backend import available_backends, backend
from bandloom.testing._problems import OPERATORS, Problem, problem

__all__ = ["OPERATORS", "Problem", "available_backends", "backend", "problem"]
