"""Kernels that read JSON and rows of numbers."""
