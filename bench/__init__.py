"""Bandloom beside its peers and the hardware's limits. docs/performance.md has the method."""
