"""Kernels that match, rank and accumulate."""
