# The cross-compiler of `make test-arm`.
channels:
  - conda-forge
dependencies:
  - gxx_impl_linux-aarch64
  - cmake >=3.25
  - ninja
