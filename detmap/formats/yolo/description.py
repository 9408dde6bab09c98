"""What a YOLO dataset's YAML file says of its classes and keypoints."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from detmap.base.errors import InputError, shown, some
from detmap.data.ids import loosely
from detmap.data.shapes import Skeleton
from detmap.formats.fields import as_number
from detmap.formats.files import read_text
from detmap.formats.lists import read_lines

LARGEST_YAML, MOST_CLASSES = 4 << 20, 1_000_000


class Description(NamedTuple):
    names: list[str] | None
    keypoint_values: int | None  # after each box; None where nothing says
    read_skeleton: Callable[[], Skeleton] = Skeleton  # on demand, since its faults do not matter to boxes


def read_yaml(path: str) -> dict[str, Any]:
    import yaml

    class TextLoader(yaml.SafeLoader):
        """Every value stays text, so that classes called `no`, `on` or `007` keep their names."""

        yaml_implicit_resolvers = {"<": [("tag:yaml.org,2002:merge", re.compile("<<$"))]}  # noqa: RUF012

    text = read_text(path)
    if len(text) > LARGEST_YAML:
        raise InputError(f"{path} is past the limit of {LARGEST_YAML >> 20} MiB for a dataset's YAML file.")
    try:
        content = yaml.load(text.replace("\t", "  ").replace("\xa0", " "), TextLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())[:300]}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must be a dataset's YAML file, with names and a path for each split.")
    return {str(key).lower(): value for key, value in content.items() if value not in ("", "~", "null", "None")}


def _whole_number(value: Any, path: str, key: str) -> int:
    if not isinstance(value, str) or not isinstance(number := loosely(value), int) or not 0 <= number <= MOST_CLASSES:
        raise InputError(
            f"{key} holds {shown(value)}, where a whole number up to {MOST_CLASSES:,} belongs.", where=path
        )
    return number


def _class_names(content: dict[str, Any], path: str) -> list[str]:
    names, count = content.get("names"), _whole_number(content["nc"], path, "nc") if "nc" in content else None
    if names is None and count is not None:
        return [f"class_{label}" for label in range(count)]
    if isinstance(names, dict):
        by_number = {_whole_number(key, path, "names"): name for key, name in names.items()}
        if sorted(by_number) != list(range(len(names))):
            raise InputError(f"names must be numbered from 0 without gaps, not {some(by_number, 8)}.", where=path)
        names = [by_number[label] for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{path} needs names: a list of the class names, or a mapping from 0, 1, ... to them.")
    if count not in (None, len(names)):
        raise InputError(f"nc is {count}, but there are {len(names)} names. Make them agree.", where=path)
    return names


def _sigmas(given: Any, path: str) -> tuple[float, ...]:
    numbers = [as_number(part) if isinstance(part, str) else None for part in given] if isinstance(given, list) else []
    sigmas = tuple(number for number in numbers if number is not None and 0 < number < math.inf)
    if not sigmas or len(sigmas) < len(numbers):
        raise InputError(f"kpt_oks_sigmas must be a list of numbers above 0, not {shown(given)}.", where=path)
    return sigmas


def _skeleton(content: dict[str, Any], sizes: list[int], path: str) -> Skeleton:
    sigmas = _sigmas(content["kpt_oks_sigmas"], path) if "kpt_oks_sigmas" in content else None
    if "kpt_shape" not in content:
        return Skeleton(sigmas=sigmas)
    if len(sizes) != 2 or not sizes[0] or sizes[1] not in (2, 3):
        raise InputError(f"kpt_shape must be [points, 2 or 3 values each], not {shown(sizes)}.", where=path)
    given = content.get("kpt_names")
    lists = given.values() if isinstance(given, dict) else [given]  # one for each class
    names = next((names for names in lists if isinstance(names, list) and len(names) == sizes[0]), [])
    return Skeleton(sizes[0], sizes[1], tuple(name if isinstance(name, str) else "" for name in names), sigmas=sigmas)


def description_of(content: dict[str, Any], path: str) -> Description:
    shape = content.get("kpt_shape", ["0"])
    sizes = [_whole_number(size, path, "kpt_shape") for size in (shape if isinstance(shape, list) else [None])]
    return Description(_class_names(content, path), math.prod(sizes[:2]), partial(_skeleton, content, sizes, path))


def read_class_names(path: str) -> list[str]:
    """From a dataset's YAML file, or a text file with one name on each line."""
    return _class_names(read_yaml(path), path) if path.lower().endswith((".yaml", ".yml")) else read_lines(path)
