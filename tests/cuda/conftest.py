"""Unless BANDLOOM_CUDA_LIBRARY names a library, the emulator stands in for the GPU."""

import os

from bandloom.testing._backend import EMULATOR

os.environ.setdefault("BANDLOOM_CUDA_LIBRARY", str(EMULATOR))
os.environ["BANDLOOM_TUNING_CACHE"] = ""
