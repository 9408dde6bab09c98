"""Plots with matplotlib. Each takes the axes to draw on, or makes its own, and returns them."""

from detmap.plots.annotated_image import image
from detmap.plots.charts import (
    ap_by_iou,
    confidence_grid,
    confusion_matrix,
    error_breakdown,
    f1_curve,
    per_class_ap,
    pr_curves,
    ranking,
    reliability,
)

__all__ = [
    "ap_by_iou",
    "confidence_grid",
    "confusion_matrix",
    "error_breakdown",
    "f1_curve",
    "image",
    "per_class_ap",
    "pr_curves",
    "ranking",
    "reliability",
]
