"""Declare kernels and turn them into machine code."""
