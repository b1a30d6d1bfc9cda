# What it takes to build the library and the program. `make demo` installs only this.
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - libhwy >=1.3
  - libpng
  - libjpeg-turbo
  - libwebp-base
  - libtiff
  - lcms2
  - zlib
  - zlib-ng
  - cli11
  - dlpack
  - nlohmann_json
  - patchelf
