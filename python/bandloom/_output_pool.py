"""Reuses the memory of large results, whose first write would otherwise take most of a call.

The pool holds a reference to the owner of each recent result's memory: a capsule under a NumPy
array, or a storage that torch allocated. Once that is the only reference, the memory serves the
next result of its size. Every reference is dropped after `_SECONDS_KEPT`.
"""

import atexit
import os
import sys
import threading
import time
import weakref
from dataclasses import dataclass
from typing import Any

from bandloom import _native

_SECONDS_KEPT = 2.0
_MOST_BY_DEFAULT = 2 << 30


@dataclass(eq=False)
class _Entry:
    owner: Any
    size: int
    address: int | None  # of a storage, which torch may move
    expiry: float

    def is_idle(self) -> bool:
        # One reference is the entry's, and one the argument.
        if sys.getrefcount(self.owner) > 2:
            return False
        torch = sys.modules.get("torch")
        return self.address is None or bool(
            torch and torch._C._storage_Use_Count(self.owner._cdata) == 1
        )

    def is_like_new(self) -> bool:
        storage = self.owner
        return self.address is None or (
            storage.resizable()
            and not storage.is_shared()
            and storage.nbytes() == self.size
            and storage.data_ptr() == self.address
            and weakref.getweakrefcount(storage) == 0
            and not vars(storage)
        )


def _initial_limit() -> int:
    asked = os.environ.get("BANDLOOM_POOL_MIB", "")
    if not asked:
        return min(int(_native.memory_limit()) // 8, _MOST_BY_DEFAULT)
    if not asked.isdecimal():
        raise ValueError(f"BANDLOOM_POOL_MIB is {asked!r}; it must be a whole number, 0 or more")
    return int(asked) << 20


class _Pool:
    def __init__(self) -> None:
        self.limit: int | None = None
        self.restart()

    def restart(self) -> None:
        """Also for the child of a fork, which has neither the timer nor a usable lock."""
        self._lock = threading.RLock()
        self._entries: list[_Entry] = []  # oldest first
        self._has_timer = False

    def current_limit(self) -> int:
        if self.limit is None:
            self.limit = _initial_limit()
        return self.limit

    def held(self) -> int:
        return sum(entry.size for entry in self._entries)

    def shrink_to(self, size: int) -> None:
        with self._lock:
            while self.held() > size:
                del self._entries[0]

    def take(self, sizes: range, of_torch: bool) -> _Entry | None:
        with self._lock:
            # The newest is the likeliest to be in a cache.
            for entry in self._entries[::-1]:
                fits = entry.size in sizes and (entry.address is not None) == of_torch
                if fits and entry.is_idle():
                    self._entries.remove(entry)
                    if entry.is_like_new():
                        return entry
        return None

    def keep(self, owner: Any, size: int, address: int | None = None) -> None:
        limit = self.current_limit()
        if size > limit:
            return
        with self._lock:
            self.shrink_to(limit - size)
            if not self._has_timer:
                try:
                    threading.Thread(target=self._expire, name="bandloom pool", daemon=True).start()
                except RuntimeError:
                    return  # Without a timer, the memory would never go back.
                self._has_timer = True
            self._entries.append(_Entry(owner, size, address, time.monotonic() + _SECONDS_KEPT))

    def _expire(self) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                self._entries = [entry for entry in self._entries if entry.expiry > now]
                if not self._entries:
                    self._has_timer = False
                    return
                pause = self._entries[0].expiry - now
            time.sleep(pause)


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.restart)


def numpy_block(size: int) -> object:
    """Return a capsule of at least `size` bytes."""
    entry = _pool.take(range(size, size + size // 4), of_torch=False)
    block, size = (entry.owner, entry.size) if entry else (_native.new_block(size), size)
    _pool.keep(block, size)
    return block


def prepare_tensor(tensor: Any) -> None:
    """Give a new and unwritten tensor memory that is quick to write."""
    if tensor.data_ptr() == 0:
        return  # A wrapper from torch.func has no memory.
    size = tensor.nbytes
    # No larger, since torch saves and shares a storage whole.
    if entry := _pool.take(range(size, size + 1), of_torch=True):
        tensor.set_(entry.owner, 0, tensor.shape, tensor.stride())
    else:
        _native.advise_huge_pages(tensor.data_ptr(), size)
    _pool.keep(tensor.untyped_storage(), size, tensor.data_ptr())


def set_output_pool_limit(size: int, /) -> None:
    """Set the most bytes of large results that are kept for reuse. 0 turns the reuse off."""
    if isinstance(size, bool) or not hasattr(size, "__index__"):
        raise TypeError(f"size is {size!r}; it must be a whole number of bytes")
    if size < 0:
        raise ValueError(f"size is {size}; it must be 0 or more")
    _pool.limit = int(size)
    _pool.shrink_to(_pool.limit)


def empty_output_pool() -> None:
    """Give the memory of freed results back to the system now, and not two seconds later."""
    _pool.shrink_to(0)


def describe() -> dict[str, int]:
    return {"output_pool_limit": _pool.current_limit(), "output_pool_bytes": _pool.held()}


# The timer must not free a storage while the interpreter ends.
atexit.register(set_output_pool_limit, 0)
