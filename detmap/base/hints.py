"""The types of what users pass."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike as ArrayLike
else:
    ArrayLike = np.ndarray | Sequence  # numpy.typing is slow to import

Id: TypeAlias = int | str
FilePath: TypeAlias = str | os.PathLike[str]
IdColumn: TypeAlias = ArrayLike | Sequence[Id]
IdList: TypeAlias = FilePath | Iterable[Id] | ArrayLike  # text with commas, or a .txt file, will do
Listing: TypeAlias = Iterable[Id] | Mapping[int, str] | Mapping[str, str] | Mapping[Id, str] | ArrayLike
ImageSizes: TypeAlias = ArrayLike | Mapping[int, Sequence[float]] | Mapping[str, Sequence[float]]
Numbers: TypeAlias = float | str | Sequence[float] | np.ndarray
SizeRanges: TypeAlias = str | Mapping[str, Sequence[float]]
ClassMap: TypeAlias = FilePath | int | Sequence[Id] | Mapping[int, Id] | Mapping[str, Id] | Mapping[Id, Id]
Grouping: TypeAlias = FilePath | re.Pattern[str] | Mapping[int, Id] | Mapping[str, Id] | Mapping[Id, Id]
ClassConfidences: TypeAlias = Mapping[int, float] | Mapping[str, float] | Mapping[Id, float]
ColumnNames: TypeAlias = str | Mapping[str, str]  # from a role to a table's own name for it
JsonObject: TypeAlias = Mapping[str, object]
MaskList: TypeAlias = ArrayLike | Sequence[ArrayLike | JsonObject]  # dense, run lengths or polygons

BoxFormat: TypeAlias = Literal["xywh", "xyxy", "cxcywh", "yxyx", "xywhn", "xyxyn", "cxcywhn", "yxyxn"]
ScoreColumn: TypeAlias = Literal["first", "last"]
GeometryName: TypeAlias = Literal["box", "mask", "boundary", "keypoints", "rotated"]
Angles: TypeAlias = Literal["degrees-ccw", "degrees-cw", "radians-ccw", "radians-cw"]
SizeBy: TypeAlias = Literal["box", "mask"]
Average: TypeAlias = Literal["macro", "micro"]
