"""The bits that describe objects and images, from the readers to the matcher."""

# An object's flags; what each means is up to the protocol. The last is for a pose without points.
CROWD, IGNORE, DIFFICULT, UNLABELLED = 1, 2, 4, 8
CALLED_DIFFICULT = 128  # by a key of a COCO record, which pycocotools passes over
VERIFIED, NOT_EXHAUSTIVE = 1, 2  # what an image's labels say of a class

# How a row's value for a shape is written.
NOTHING = 0  # absent, null or an empty list
NUMBERS = 1  # a number, or a flat list of them
PARTS = 2  # lists of numbers, each followed by a NaN
COUNTS = 3  # run lengths as a list
STRING, ESCAPED_STRING = 4, 5  # run lengths as a string; the second still has JSON's doubled backslashes
OTHER_FORM = 6  # left by the scanner to the rules for Python's values
