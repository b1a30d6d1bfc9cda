"""Checks and times the CUDA back end. It needs only torch, NumPy and the package."""
