"""The parts of an image's file name."""

IMAGE_SUFFIXES = frozenset(
    ["avif", "bmp", "dng", "gif", "heic", "heif", "jp2", "jpeg", "jpg", "mpo", "pfm", "png", "tif", "tiff", "webp"]
)


def is_image(name: str) -> bool:
    before, _, suffix = name.rpartition(".")
    return bool(before) and suffix.lower() in IMAGE_SUFFIXES


def without_suffix(name: str) -> str:
    """Only an image's suffix goes, since stems contain dots too."""
    return name.rpartition(".")[0] if is_image(name) else name


def base_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def confined(name: str) -> str:
    """A name from a label file as a relative path that cannot lead out of the folder it is joined to."""
    parts = name.replace("\\", "/").split("/")
    return parts[-1] if not parts[0] or ".." in parts or ":" in name else "/".join(parts)


def stem(name: str) -> str:
    return without_suffix(base_name(name))
