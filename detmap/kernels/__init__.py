"""The numba code: arrays in, arrays out, with no objects, allocation or I/O."""
