"""The two sides of an evaluation, as callers give them and as the pipeline takes them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from detmap.api.options import Options
from detmap.base.errors import shown
from detmap.base.hints import FilePath, JsonObject
from detmap.base.messages import Remedy
from detmap.base.threads import run_all, thread_count
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.diagnosis.conventions import Rival
from detmap.formats.files import BYTES_PER_ROW
from detmap.formats.recognise import is_frame, json_size, read_predictions, read_truth
from detmap.joining.placement import Placement


class ImageResult(Protocol):
    """Ultralytics' `Results`."""

    @property
    def orig_shape(self) -> object: ...


class ArrowStream(Protocol):
    """A table of pandas, polars, Arrow and the like."""

    def __arrow_c_stream__(self) -> object: ...


class HubDataset(Protocol):
    """Hugging Face's `Dataset`."""

    def with_format(self, type: str, /) -> object: ...


Table: TypeAlias = ArrowStream | HubDataset
TruthSource: TypeAlias = FilePath | Table | JsonObject | GroundTruth
PredictionSource: TypeAlias = (
    FilePath | Sequence[FilePath] | Table | JsonObject | Sequence[JsonObject] | Sequence[ImageResult] | Detections
)
_SMALL_DATASET = 1000  # images; past that, its training split takes too long to read on a mere suspicion


class Sides(NamedTuple):
    truth: GroundTruth
    found: Detections
    placement: Placement | None = None  # from a caller with its own rules for which images and classes are meant
    rivals: Sequence[Rival] = ()  # tried however well the detections do
    other_splits: Sequence[Rival] = ()


class LoadedTruth(NamedTuple):
    truth: GroundTruth
    other_splits: list[Rival]
    options: Options
    source: TruthSource

    @classmethod
    def read(cls, source: TruthSource, options: Options) -> "LoadedTruth":
        def split(name: str) -> Rival:
            read = functools.partial(read_truth, source, options.truth._replace(split=name), options.threads)
            return Rival(f"Against the split {shown(name)},", Remedy("split", name), functools.cache(read))

        truth = read_truth(source, options.truth, options.threads)
        names = () if source is truth else truth.other_splits
        is_small = len(truth.images) <= _SMALL_DATASET
        return cls(truth, [split(name) for name in names if is_small or "train" not in name.lower()], options, source)

    def against(self, predictions: PredictionSource) -> Sides:
        return self.beside(read_predictions(predictions, self.truth, self.options.run, self.options.threads))

    def beside(self, found: Detections) -> Sides:
        found = found.with_angles(self.options.run.angles)
        truth, layout = self.truth, self.options.truth
        if (
            (isinstance(self.source, Mapping) or is_frame(self.source))
            and found.written is not None
            and (truth.written is None or truth.written.kind != found.written.kind)
        ):
            # Only the predictions showed the geometry. A dict may change, so it is not kept to be read later.
            truth = read_truth(self.source, layout._replace(geometry=found.written.kind), self.options.threads)
        return Sides(truth, found, other_splits=self.other_splits)


def read_sides(truth: TruthSource, predictions: PredictionSource, options: Options) -> Sides:
    """Two large JSON files are read side by side, so that the serial parts of each overlap with the other's scan."""
    rows = [json_size(side) // BYTES_PER_ROW for side in (truth, predictions)]
    if thread_count(options.threads, min(rows)) == 1:
        return LoadedTruth.read(truth, options).against(predictions)
    readers: list[Callable[[], Any]] = [
        lambda: LoadedTruth.read(truth, options),
        lambda: read_predictions(predictions, None, options.run, options.threads),
    ]
    loaded, found = run_all(lambda read: read(), readers, thread_count(options.threads, sum(rows)))
    return loaded.beside(found)
