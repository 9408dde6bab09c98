"""The bits that describe objects and images, from the readers to the matcher."""

CROWD, IGNORE, DIFFICULT = 1, 2, 4  # an object's flags; what each means is up to the protocol
VERIFIED, NOT_EXHAUSTIVE = 1, 2  # what an image's labels say of a class
