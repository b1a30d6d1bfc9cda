# For `make test-cuda`: NVIDIA's compiler and disassembler, and CuTe, whose layouts check the
# emulator's. Code from CUDA 13.0 runs with every driver from 580 on.
channels:
  - conda-forge
dependencies:
  - cuda-version 13.0.*
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-cuobjdump
  - cuda-nvdisasm
  - cutlass
  # For a wheel that manylinux_2_28 runs.
  - sysroot_linux-64 2.28.*
