"""The emulator's controls, and arrays of three kinds that claim to be on its devices."""

import contextlib
import ctypes
import types

import numpy as np
import torch

from bandloom.testing._backend import EMULATOR

_library = ctypes.CDLL(str(EMULATOR))
LEGACY_STREAM = 1


def _control(name, result=None, *arguments):
    function = getattr(_library, f"bandloom_emulator_{name}")
    function.restype, function.argtypes = result, arguments
    return function


new_stream = _control("new_stream", ctypes.c_void_p)
pending = _control("pending", ctypes.c_uint64, ctypes.c_void_p)
synchronize = _control("synchronize", None, ctypes.c_void_p)
allocated_bytes = _control("allocated_bytes", ctypes.c_uint64)
begin_capture = _control("begin_capture", None, ctypes.c_void_p)
end_capture = _control("end_capture", ctypes.c_void_p, ctypes.c_void_p)
replay = _control("replay", None, ctypes.c_void_p)


class Counts(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_double)
        for name in (
            "bytes",
            "sectors",
            "least_sectors",
            "wavefronts",
            "least_wavefronts",
            "launches",
        )
    ]


@contextlib.contextmanager
def counting(most_blocks):
    """Only a sample of each launch's blocks runs, so results are incomplete."""
    counts = Counts()
    _control("start_counting", None, ctypes.c_int)(most_blocks)
    try:
        yield counts
    finally:
        _control("stop_counting", None, ctypes.c_void_p)(ctypes.byref(counts))


def _relabelled(capsule, device):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    (ctypes.c_int32 * 2).from_address(tensor + 40)[:] = device
    return capsule


class Foreign:
    """A DLPack producer that Bandloom does not know, over the memory of another."""

    def __init__(self, array, device=0, device_type=2):
        self.array, self.place, self.streams = array, (device_type, device), []

    def __dlpack_device__(self):
        return self.place

    def __dlpack__(self, *, stream=None, max_version=None, **_):
        self.streams.append(stream)
        return _relabelled(self.array.__dlpack__(max_version=(1, 0)), self.place)


def on_host(array):
    """What it holds now, without a wait. It is on no device after that."""
    return np.from_dlpack(Foreign(array, 0, 1))


def fake_cupy(stream):
    """As much of CuPy as Bandloom uses. Its allocations stay, as if in a pool."""
    blocks, inputs = [], []

    class ndarray(Foreign):
        def __init__(self, shape, dtype, memptr, strides):
            super().__init__(np.ndarray(shape, dtype, memptr, strides=strides))
            self.data = types.SimpleNamespace(ptr=self.array.ctypes.data)

    def alloc(size):
        blocks.append(np.full(size, 255, np.uint8))
        return blocks[-1]

    cuda = types.SimpleNamespace(
        Device=lambda _: contextlib.nullcontext(),
        alloc=alloc,
        get_current_stream=lambda _: types.SimpleNamespace(ptr=stream),
    )

    def asarray(x):
        inputs.append(x.copy())
        return ndarray(x.shape, x.dtype, inputs[-1], None)

    return types.SimpleNamespace(ndarray=ndarray, cuda=cuda, asarray=asarray, blocks=blocks)


class CudaTensor(torch.Tensor):
    """A host tensor that says it is on device 0. New ones stay, as if in torch's pool."""

    is_cpu, is_cuda, allocated = False, True, []

    def get_device(self):
        return 0

    def new_empty_strided(self, *arguments, **options):
        self.allocated.append(super().new_empty_strided(*arguments, **options))
        return self.allocated[-1]
