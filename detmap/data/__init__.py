"""Checked, read-only columns: what every format is read into."""
