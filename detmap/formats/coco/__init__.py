"""COCO and LVIS, from JSON or from the same structure in Python."""
