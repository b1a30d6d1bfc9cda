# What `make test-arm` links with, for aarch64.
channels:
  - conda-forge
dependencies:
  - libhwy >=1.3
  - libstdcxx
