"""Lends torch's threads to our operators."""

import os
from collections.abc import Callable
from typing import Any

import torch

from bandloom import _native

_native.find_open_mp(os.fsencode(torch._C.__file__))


def on_torch_threads(function: Callable[..., Any], *arguments: Any) -> Any:
    return _native.on_torch_threads(torch.get_num_threads(), function, *arguments)
