"""Match a scene's detections to its objects under a protocol."""
