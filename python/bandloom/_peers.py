"""What the native module asks of the Pillow, OpenCV and torch that are installed."""

import functools
import importlib
import os
import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

Version = str | int | Sequence[int]


@functools.cache
def _installed(package: str) -> ModuleType | None:
    try:
        return importlib.import_module(package)
    except ImportError:
        return None


def release(package: str, pinned: Version | None = None) -> tuple[int, int] | None:
    """Return the major and minor number of `pinned`, or of the installed package, or else None.

    A major number alone stands for its last release.
    """
    if pinned is None:
        module = _installed(package)
        return None if module is None else release(package, module.__version__)
    text = ".".join(map(str, pinned)) if isinstance(pinned, tuple | list) else str(pinned)
    match = re.fullmatch(r"(\d{1,4})(?:\.(\d{1,4})(?!\d).*)?", text)
    if match is None:
        raise ValueError(f"version is {pinned!r}; it must be a release such as '12.3' or 13")
    return int(match[1]), int(match[2] or 9999)


def torch_fuses() -> bool:
    """Return whether this build of torch places linear samples with a fused multiply-add."""
    torch = sys.modules["torch"]
    inputs, outputs = 901, 1156
    x = np.arange(inputs, dtype=np.float32) % 2
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        tensor = torch.from_numpy(x[None, None])
        theirs = torch._C._nn.upsample_linear1d(tensor, [outputs], False, None)[0, 0].tolist()
    exact = float(np.float32(inputs) / np.float32(outputs)) * (np.arange(outputs) + 0.5)
    fused, apart = (
        np.abs(np.interp(places, np.arange(inputs), x) - theirs).sum()
        for places in ((exact - 0.5).astype(np.float32), exact.astype(np.float32) - np.float32(0.5))
    )
    return bool(fused <= apart)


def wants_one_thread() -> bool:
    """Return whether this is a worker of torch's DataLoader, whose threads nobody has chosen."""
    worker = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", lambda: None)()
    return worker is not None and not os.environ.get("BANDLOOM_NUM_THREADS")


def check_unrecorded(tensor: Any, name: str) -> None:
    """Raise if torch is recording what happens to `tensor`, since it cannot see what we do."""
    torch = sys.modules["torch"]
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch._C._is_tracing() or (proxies is not None and proxies.get_proxy_mode() is not None):
        raise ValueError(
            f"{name} is being traced, and the trace would not hold this call. The functions of "
            "bandloom.torch can be traced and exported"
        )
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(
            f"{name} has a forward-mode tangent, which would be lost. Only the functions of "
            "bandloom.torch have derivatives"
        )
