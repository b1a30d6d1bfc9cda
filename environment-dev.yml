# Added to environment.yml for `make test`, `make lint` and `make bench`.
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - nanobind >=2.10
  - numpy >=2
  - ml_dtypes
  # Tests and linters
  - gtest
  - pytest
  - hypothesis
  - pkg-config
  - libboost-devel
  - clangxx 22.*
  - clang-format 22.*
  - clang-tools 22.*
  - compiler-rt 22.*
  - ruff
  - mypy
  - pip
  # Peers, which tests and benchmarks compare with
  - pytorch-cpu
  - torchvision * cpu*
  - transformers
  - onnx
  - onnxscript
  - onnxruntime * *cpu*
  - py-opencv * headless*
  - pillow
  - pypng
  - scikit-image
  - tifffile
  - ffmpeg
  - scipy
  - safetensors
  - onednn * omp*
