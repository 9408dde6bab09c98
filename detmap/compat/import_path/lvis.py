"""Found by a child process, which inherits the import path but not the finder."""

from detmap.compat.installing import replace_placeholder

replace_placeholder(__name__)
