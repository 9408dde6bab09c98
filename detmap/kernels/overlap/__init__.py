"""Kernels that say how much two shapes overlap."""
