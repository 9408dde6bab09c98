"""Figures, curves and operating points, all read from `Matches`."""
