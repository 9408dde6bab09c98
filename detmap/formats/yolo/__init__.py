"""YOLO datasets, and the text files that its models write."""
