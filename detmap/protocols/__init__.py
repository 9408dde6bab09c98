"""The rules by which each benchmark scores, and its figures, as data. docs/protocols.md tabulates them."""
