"""Evaluation inside a validation loop: batch by batch, and across processes."""
