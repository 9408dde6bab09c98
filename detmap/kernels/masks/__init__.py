"""Kernels on run lengths. No mask is ever drawn, so their cost follows the runs and never the pixels."""
