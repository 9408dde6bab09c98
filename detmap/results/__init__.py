"""What the public calls return, and how it is laid out."""
