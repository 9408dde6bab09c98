"""Bring predictions into the ground truth's images, classes and units, or say why that cannot be done."""
