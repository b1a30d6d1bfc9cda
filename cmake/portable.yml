# Added to environment.yml for a wheel, which then needs no more of a system than manylinux_2_28 has.
channels:
  - conda-forge
dependencies:
  - sysroot_linux-64 2.28.*
  # libtiff loads it, and every later build needs the C++ runtime of GCC 11.
  - lerc 4.0.0 h27087fc_0
