"""Scenes, writers and plain references that the tests share."""
