# The tools of `make wheel` and `make cuda-wheel`. The build fetches its own compiler and libraries.
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - pip
  - auditwheel
  - patchelf
  - cmake >=3.25
  - ninja
  - scikit-build-core >=0.11
  - nanobind >=2.10
  - numpy >=2
