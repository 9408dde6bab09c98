"""Metrics for classification, where each sample has one true and one predicted class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.base.hints import ArrayLike, Id, IdColumn
from detmap.base.tables import Table, strict_json
from detmap.data.arrays import as_array, as_numbers
from detmap.data.ids import Catalog, Ids, in_order, read_ids, required_id
from detmap.data.origin import Origin
from detmap.metrics.counts import Counts, ratio
from detmap.metrics.curves import Curve


@dataclass(frozen=True, eq=False)
class Classification(Counts):
    """Each class against the rest, in `class_ids`' order. Macro averages are over all of `class_ids`."""

    class_ids: list[Id]
    true: np.ndarray  # each sample's position in `class_ids`
    predicted: np.ndarray
    scores: np.ndarray | None  # [sample, class]

    @property
    def tn(self) -> np.ndarray:
        return len(self.true) - self.tp - self.fp - self.fn

    @property
    def accuracy(self) -> float:
        return float(ratio(self.tp.sum(), len(self.true)))

    @property
    def confusion(self) -> np.ndarray:
        """[true class, predicted class]."""
        size = len(self.class_ids)
        return np.bincount(self.true.astype(np.intp) * size + self.predicted, minlength=size * size).reshape(size, size)

    def curve(self, class_id: Id | None = None) -> Curve:
        """The P-R curve of one class. With two classes, the default is the second."""
        if self.scores is None:
            raise InputError("A P-R curve and AP need scores. Pass scores= to classification.")
        is_default = class_id is None and len(self.class_ids) == 2
        position = 1 if is_default else Catalog(self.class_ids).position(required_id(class_id, "class_id"))
        if position < 0:
            raise InputError(f"The class {shown(class_id)} is not among {some(self.class_ids)}.")
        is_member = self.true == position
        return Curve.of(self.scores[:, position], is_member, int(is_member.sum()))

    @property
    def ap(self) -> np.ndarray:
        """The mean of the raw precision at each true sample, without interpolation. NaN for a class with none."""
        curves = map(self.curve, self.class_ids)
        return np.array([ratio(np.diff(curve.tp, prepend=0) @ curve.precision, curve.positives) for curve in curves])

    @property
    def map(self) -> float:
        """The mean AP of the classes that have samples."""
        return float(ratio(np.nansum(self.ap), np.count_nonzero(self.tp + self.fn)))

    def _table(self) -> Table:
        names = ["tp", "fp", "fn", "tn", "precision", "recall", "f1"]
        if self.scores is not None:
            names.append("ap")
        columns = (getattr(self, name).tolist() for name in names)
        return Table(["class_id", *names], list(zip(self.class_ids, *columns, strict=True)))

    def to_dict(self) -> dict[str, Any]:
        header, rows, _ = self._table()
        return strict_json(
            {
                "accuracy": self.accuracy,
                **self.averages(),
                "per_class": [dict(zip(header, row, strict=True)) for row in rows],
            }
        )

    def __str__(self) -> str:
        figures = {"accuracy": self.accuracy, **self.averages()}
        return f"{self._table().text()}\n\n{Table(list(figures), [list(figures.values())]).text()}"


def _labels(given: Any, name: str) -> Ids:
    array = (
        np.array(given, object)
        if isinstance(given, list | tuple) and str in map(type, given)
        else as_array(given, name)
    )
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise InputError(f"{name} has shape {array.shape}, but it needs one class for each sample.")
    return read_ids(array.astype(np.int64) if array.dtype == bool else array, "the class", len(array), Origin(name))


def _score_table(scores: Any, samples: int, classes: int) -> np.ndarray:
    table = as_numbers(scores, "scores").astype(np.float64)
    if table.shape in ((samples,), (samples, 1)) and classes == 2:
        table = np.column_stack([-table, table])  # only the order matters
    if table.shape != (samples, classes):
        raise InputError(
            f"scores has shape {table.shape}, but there are {samples} samples and {classes} classes. Give a column for "
            "each class in rising order, or name the columns with classes=."
        )
    if not np.isfinite(table).all():
        raise InputError("scores holds a number that is not finite, which cannot be ranked.")
    return table


def classification(
    y_true: IdColumn, y_pred: IdColumn, scores: ArrayLike | None = None, *, classes: IdColumn | None = None
) -> Classification:
    """Counts, accuracy, precision, recall and F1; and with scores, P-R curves and AP.

    Args:
        y_true: (n) each sample's class: integers, booleans or strings.
        y_pred: (n) the class predicted.
        scores: (n, classes), or with two classes (n) for the second.
        classes: all classes, in the order of the scores' columns. By default those that occur, in rising order.

    >>> classification([1, 1, 0, 0], [1, 0, 0, 0]).accuracy
    0.75
    """
    columns = _labels(y_true, "y_true"), _labels(y_pred, "y_pred")
    if len(columns[0].values) != len(columns[1].values):
        raise InputError(f"y_true has {len(columns[0].values)} samples and y_pred {len(columns[1].values)}.")
    seen = in_order({value for column in columns for value in column.coded()[1]})
    ids = seen if classes is None else _labels(classes, "classes").to_array().tolist()
    if len(set(ids)) < len(ids) or not {*seen} <= {*ids} or len({type(value) for value in ids}) > 1:
        raise InputError(f"The classes {some(seen)} must be all numbers or all strings, and each be in classes= once.")
    true, predicted = map(Catalog(ids).locate, columns)
    tp, actual, claimed = (
        np.bincount(labels, minlength=len(ids)) for labels in (true[true == predicted], true, predicted)
    )
    table = None if scores is None else _score_table(scores, len(true), len(ids))
    return Classification(tp, claimed - tp, actual - tp, np.ones(len(ids), bool), ids, true, predicted, table)
