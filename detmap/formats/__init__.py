"""Readers: files and framework objects in, `GroundTruth` and `Detections` out."""
