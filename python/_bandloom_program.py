"""The `bandloom` command of a wheel. It is outside the package, to start without NumPy."""

import importlib.util
import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bandloom", "bin", "bandloom")
    os.environ.setdefault("BANDLOOM_PYTHON", sys.executable)
    kernels = importlib.util.find_spec("bandloom_cuda")
    for folder in (kernels and kernels.submodule_search_locations) or ():
        os.environ.setdefault("BANDLOOM_CUDA_LIBRARY", os.path.join(folder, "libbandloom_cuda.so"))
    os.execv(program, ["bandloom", *sys.argv[1:]])
