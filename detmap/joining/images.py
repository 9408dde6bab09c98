"""Which image of the ground truth each detection is for."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from detmap.base.errors import InputError, counted, shown, some
from detmap.base.hints import Id
from detmap.base.messages import Remedy
from detmap.data.detections import Detections
from detmap.data.file_names import base_name, stem, without_suffix
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import SHARED, UNKNOWN, Catalog, Ids, loosely, positions_by_key

# From the most exact to the loosest. Ultralytics writes a numeric stem as an integer, and a
# subfolder's images with `_` for the slash.
_SPELLINGS: tuple[Callable[[str], Id], ...] = (
    lambda name: name,
    without_suffix,
    base_name,
    stem,
    lambda name: without_suffix(name).replace("/", "_"),
    lambda name: unicodedata.normalize("NFC", stem(name)).casefold(),  # macOS stores accents apart
)
_TILE = re.compile(r"__\d+___\d")  # DOTA's tools add a tile's left and top to its image's name
_UPLOAD = re.compile(r"[0-9a-f]{8}-(.+)")
_ADVICE = {
    "arrays": "List the images without objects too, as GroundTruth's `images`.",
    "coco": "Check that both are of the same split.",
}
_ADVICE_FOR_FOLDERS = f"{_ADVICE['coco']} An image without objects needs an empty label file, or its image file."


class FileIndex:
    """Find images by file name or stem."""

    def __init__(self, images: Catalog, paths: Sequence[str | None] = ()) -> None:
        self.paths = [(path.replace("\\", "/"), at) for at, path in enumerate(paths) if path is not None]
        self.names = [(name.replace("\\", "/"), at) for at, name in enumerate(images.names) if name is not None]
        self.indexes: dict[Callable[[str], Id], dict[Id, int]] = {}

    @cached_property
    def _numbered(self) -> dict[Id, int]:
        return positions_by_key((loosely(stem(name)), at) for name, at in self.names)

    @cached_property
    def _flattened(self) -> dict[str, int]:
        """With several source folders, `save_txt` joins the last parts of each path by underscores."""
        split = ((without_suffix(path).split("/"), at) for path, at in (*self.names, *self.paths))
        return positions_by_key(
            ("_".join(parts[-count:]), at) for parts, at in split for count in range(2, min(len(parts), 8) + 1)
        )

    @cached_property
    def _uploaded(self) -> dict[str, int]:
        """Label Studio puts eight hex digits and a hyphen before an upload's name."""
        matches = ((_UPLOAD.fullmatch(stem(name)), at) for name, at in self.names)
        return positions_by_key((match[1], at) for match, at in matches if match)

    def position(self, value: Id) -> int:
        if isinstance(value, int):
            return self._numbered.get(value, UNKNOWN)
        for spelling in _SPELLINGS:
            if spelling not in self.indexes:
                self.indexes[spelling] = positions_by_key((spelling(name), at) for name, at in self.names)
            if (position := self.indexes[spelling].get(spelling(value.replace("\\", "/")))) is not None:
                return position
        return self._flattened.get(without_suffix(value), self._uploaded.get(stem(value), UNKNOWN))

    def locate(self, codes: np.ndarray, values: Sequence[Id]) -> np.ndarray:
        return np.array([self.position(value) for value in values], np.int32).take(codes)


def is_from_ultralytics(found: Detections) -> bool:
    """Its results have a file_name, and just the stem of that for an image_id."""
    names = found.facts.file_names
    return names is not None and len(found) > 0 and loosely(stem(str(names.at(0)))) == loosely(found.images.at(0))


def _are_file_names(truth: GroundTruth, values: Sequence[Id]) -> bool:
    """Whether some text is exactly a file's name or stem and only loosely an id, as 000001 is."""
    texts = [value for value in values if isinstance(value, str)]
    places = ((text, truth.images.position(text)) for text in texts)
    inexact = [(text, place) for text, place in places if place < 0 or str(truth.images.ids[place]) != text]
    if not inexact:
        return False
    index = FileIndex(truth.images, truth.image_paths)
    return any(0 <= index.position(text) != place for text, place in inexact)


def _by_record_names(truth: GroundTruth, found: Detections, names: Ids, threads: int | None) -> np.ndarray | None:
    """Positions by each record's file_name, if the ground truth has any of those files. Ids settle the rest."""
    codes, texts = names.coded()
    by_name = FileIndex(truth.images, truth.image_paths).locate(codes, texts)
    if (by_name == UNKNOWN).all():
        return None
    if by_name.min() >= 0:
        return by_name
    by_id, is_unnamed = truth.images.locate(found.images, threads), np.array([not text for text in texts])[codes]
    if ((by_name >= 0) & (by_name != by_id)).any():
        found.origin.refuse(
            is_unnamed,
            'it has no "file_name", and in other records "image_id" and "file_name" mean different images. '
            "Correct the ids, or name the file in every record.",
        )
        return by_name
    return np.where(is_unnamed | ((by_name == SHARED) & (by_id >= 0)), by_id, by_name)


def _own_file_names(found: Detections) -> Ids | None:
    """File names in the predictions, where they say more than the ids do."""
    if found.facts.image_list is not None and None not in found.facts.image_list.names:
        codes, ids = found.images.coded()
        positions = [found.facts.image_list.position(value) for value in ids]
        return (
            None
            if min(positions, default=-1) < 0
            else Ids(codes, [found.facts.image_list.name(at) for at in positions])
        )
    names = found.facts.file_names  # a numeric stem may be another image's id
    return names if names is not None and is_from_ultralytics(found) and all(names.coded()[1]) else None


def _readings(truth: GroundTruth, found: Detections, threads: int | None) -> Iterator[tuple[np.ndarray, Ids, bool]]:
    """Each way to read the images, most trusted first: positions, the column read, and whether by file name."""
    names = found.images if found.origin.kind in ("yolo", "named") else _own_file_names(found)
    if names is None and (carried := found.facts.file_names) is not None:
        if (positions := _by_record_names(truth, found, carried, threads)) is not None:
            yield positions, carried, True
            return
    elif names is None and _are_file_names(truth, found.images.vocabulary or ()):
        yield FileIndex(truth.images, truth.image_paths).locate(*found.images.coded()), found.images, True
        return
    if names is found.images and truth.kind != "coco":  # these ids are stems already
        yield truth.images.locate(names, threads), names, True
    if names is not None and any(truth.images.names):
        yield FileIndex(truth.images, truth.image_paths).locate(*names.coded()), names, True
        if names is not found.images:
            return  # other files than the ground truth's are other images, whatever their ids
    yield truth.images.locate(found.images, threads), found.images, False
    if names is None:
        yield FileIndex(truth.images).locate(*found.images.coded()), found.images, True


def _other_numbering(truth: GroundTruth, found: Detections) -> str | None:
    """How the predicted image ids would all fit, which a subset must not hide."""
    numbers = [number for value in found.images.coded()[1] if isinstance(number := loosely(value), int)]
    if len(numbers) < len(found.images.coded()[1]):
        return None
    for offset in (1, -1):
        if all(truth.images.position(number + offset) >= 0 for number in numbers):
            return f"Every id would fit if it were moved by {offset:+}"
    if min(numbers) >= 0 and max(numbers) <= len(truth.images) < 2 * len(numbers):
        return "The ids look like places in the list of images"
    return None


def join_images(
    truth: GroundTruth, found: Detections, subset: bool, threads: int | None
) -> tuple[np.ndarray, list[str]]:
    """Each detection's image position, and notes. With `subset`, an image that is not listed gets UNKNOWN."""
    tried = []
    for reading in _readings(truth, found, threads):
        tried.append(reading)
        if reading[0].min(initial=0) >= 0:
            break
    positions, column, by_name = min(tried, key=lambda reading: np.count_nonzero(reading[0] == UNKNOWN))
    if (lowest := positions.min(initial=0)) == SHARED:
        row = int(positions.argmin())
        raise InputError(
            f"{shown(column.at(row))} fits more than one image of {truth.name}. "
            "Give each image a stem of its own, or name images by their whole path.",
            where=found.origin.where(row),
        )
    numbering = _other_numbering(truth, found) if lowest == UNKNOWN and not by_name else None
    if lowest == UNKNOWN and (not subset or numbering or positions.max() == UNKNOWN):
        rows = np.flatnonzero(positions == UNKNOWN)
        listed = map(truth.images.name, range(len(truth.images))) if by_name else truth.images.ids
        strangers = Ids(column.values[rows], column.vocabulary)
        cause = (
            f"the image {shown(column.at(rows[0]))} is not in {truth.name}, whose images are {some(listed)}. This "
            f"holds for {counted(len(rows), 'detection')} on {counted(len(np.unique(strangers.values)), 'image')}. "
        )
        where, advice = found.origin.where(rows[0]), _ADVICE.get(truth.kind, _ADVICE_FOR_FOLDERS)
        if _TILE.search(str(column.at(rows[0]))) and not any(map(_TILE.search, filter(None, truth.images.names))):
            raise InputError(
                f"{cause}It is named like a tile. Merge the tiles' results into whole images.", where=where
            )
        if numbering:
            raise InputError(
                f"{cause}{numbering}: write the ground truth's ids, or give each result a file_name.", where=where
            )
        remedies = [] if positions.max() == UNKNOWN else [Remedy("images", None, "to score only some")]
        raise InputError(cause + advice, *remedies, where=where)
    if found.origin.kind in ("yolo", "named"):
        _check_one_name_each(found, column, positions)
    if by_name:
        is_expected = truth.kind == found.origin.kind and (
            column is not found.facts.file_names
            or np.array_equal(positions, truth.images.locate(found.images, threads))
        )
        return positions, [] if is_expected else ["Images were joined by file name."]
    if found.facts.file_names is not None and any(truth.images.names):
        files = some(filter(None, found.facts.file_names.coded()[1]), 2)
        return positions, [
            f"Images were joined by id, but no predicted file_name ({files}) is in {truth.name}. Check that both are "
            "of the same split."
        ]
    return positions, _stem_notes(truth, found, positions)


def _check_one_name_each(found: Detections, column: Ids, positions: np.ndarray) -> None:
    """Two files for one image are two runs, or two cameras with the same file names."""
    codes, names = column.coded()
    by_code, first = np.full(len(names), UNKNOWN), dict[int, Id]()
    by_code[codes] = positions
    for name, position in zip(names, by_code.tolist(), strict=True):
        if position >= 0 and str(first.setdefault(position, name)).casefold() != str(name).casefold():
            raise InputError(
                f"{shown(first[position])} and {shown(name)} are for the same image. Pass one run's folder.",
                where=found.origin.name,
            )


def _stem_notes(truth: GroundTruth, found: Detections, positions: np.ndarray) -> list[str]:
    """Integer ids are read as ids, though before 8.3.188 Ultralytics wrote numeric stems in just that way."""
    if not len(found) or positions[0] < 0 or truth.kind != "coco":
        return []
    first = loosely(stem(truth.images.names[positions[0]] or ""))
    if isinstance(first, str) or first == loosely(found.images.at(0)):
        return []
    index = FileIndex(truth.images)
    if not all(index.position(value) >= 0 for value in found.images.coded()[1]):
        return []
    return [
        "Images were joined by id, but the ids also match other images' file stems, as 7 matches 7.jpg. If they mean "
        "files, add a file_name to each result."
    ]


def chosen_images(truth: GroundTruth, wanted: Sequence[Id]) -> np.ndarray:
    """The positions of images that the caller names by id, file name or stem."""
    positions = [truth.images.position(value) for value in wanted]
    listed = set(truth.images.ids)
    if not all(value in listed for value in wanted):
        by_file = list(map(FileIndex(truth.images, truth.image_paths).position, wanted))
        if _are_file_names(truth, wanted):
            positions = by_file
        elif min(positions + by_file) >= 0 and set(positions) != set(by_file):
            raise InputError(
                f"The chosen images {some(wanted)} could be ids or file stems, which in {truth.name} are different "
                f"images. Give whole file names, such as {shown(truth.images.name(by_file[0]))}."
            )
        else:
            positions = max(positions, by_file, key=lambda found: sum(at >= 0 for at in found))
    if missing := [value for value, position in zip(wanted, positions, strict=True) if position < 0]:
        raise InputError(f"The chosen images {some(missing)} are not in {truth.name}, or fit several of its images.")
    return np.array(sorted(set(positions)), np.int64)
