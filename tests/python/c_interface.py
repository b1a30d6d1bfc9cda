"""<bandloom/c.h> through ctypes. The structs are read from the installed header."""

import ctypes as C
import re

import numpy as np
from support import PREFIX

HEADER = re.sub(r"/\*.*?\*/", "", (PREFIX / "include/bandloom/c.h").read_text(), flags=re.DOTALL)
LIBRARY = C.CDLL(str(PREFIX / "lib/libbandloom.so"))
LIBRARY.bandloom_last_error.restype = C.c_char_p
Progress = C.CFUNCTYPE(C.c_int32, C.c_double, C.c_void_p)
_TYPES = {"size_t": C.c_size_t, "int32_t": C.c_int32, "int64_t": C.c_int64, "double": C.c_double}
_TYPES |= {"float": C.c_float, "const char*": C.c_char_p}


class Tensor(C.Structure):
    _fields_ = (
        ("data", C.c_void_p),
        ("device", C.c_int32 * 2),
        ("ndim", C.c_int32),
        ("code", C.c_uint8),
        ("bits", C.c_uint8),
        ("lanes", C.c_uint16),
        ("shape", C.POINTER(C.c_int64)),
        ("strides", C.POINTER(C.c_int64)),
        ("byte_offset", C.c_uint64),
    )


def tensor(x):
    shape, strides = (
        (C.c_int64 * x.ndim)(*v) for v in (x.shape, [s // x.itemsize for s in x.strides])
    )
    made = Tensor(
        x.ctypes.data, (1, 0), x.ndim, "iuf".index(x.dtype.kind), 8 * x.itemsize, 1, shape, strides
    )
    made.array = x
    return made


def tensors(arrays):
    return (Tensor * len(arrays))(*map(tensor, arrays))


def _field(declaration):
    if "(*progress)" in declaration:
        return "progress", Progress
    kind, name, count = re.fullmatch(r"(.*) (\w+)(?:\[(\d)\])?", declaration.strip()).groups()
    return name, _TYPES[kind] * int(count) if count else _TYPES.get(kind, C.c_void_p)


def options(name, **values):
    members = re.search(rf"struct bandloom_{name} {{(.*?)}}", HEADER, re.DOTALL)[1].split(";")[:-1]
    kind = type(name, (C.Structure,), {"_fields_": list(map(_field, members))})
    made = kind(C.sizeof(kind))
    made.kept = values
    for key, value in values.items():
        setattr(made, key, C.addressof(value) if isinstance(value, Tensor | C.Array) else value)
    return made


def status_of(name, *arguments):
    def converted(value):
        value = tensor(value) if isinstance(value, np.ndarray) else value
        if isinstance(value, C.Structure):
            return C.byref(value)
        return C.c_int64(value) if isinstance(value, int) else value

    return getattr(LIBRARY, f"bandloom_{name}")(*map(converted, arguments))


def call(name, *arguments):
    if status := status_of(name, *arguments):
        raise RuntimeError(f"{status}: {LIBRARY.bandloom_last_error().decode()}")


def created(name, *arguments):
    call(name, *arguments, C.byref(handle := C.c_void_p()))
    return handle
