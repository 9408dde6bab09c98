"""A Kaggle metric. Kaggle splits the rows itself, and hands over two DataFrames."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from detmap.base.errors import InputError
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, ground_truth_from
from detmap.data.ids import Ids, as_id, loosely
from detmap.data.origin import Origin
from detmap.formats.csv_tables import column_key
from detmap.leaderboard.competition import Competition, parse_competition
from detmap.leaderboard.faults import SubmissionError, organisers_fault, participants_fault
from detmap.leaderboard.organiser import WHOLE, labels_from
from detmap.leaderboard.prediction_strings import CellLayout, layout_of, read_cells
from detmap.leaderboard.scoring import score_submitted
from detmap.leaderboard.submission import from_cells

if TYPE_CHECKING:
    import pandas


MARKS_COLUMN, NO_MARKS = "AreasAndFlags", "none"  # of a solution: two numbers for each box


class ParticipantVisibleError(Exception):
    """Kaggle shows a participant only the exceptions of this name."""


def _cells(frame: Any, id_column: str, column: str) -> Iterator[tuple[int, str, str]]:
    columns = {column_key(str(name)): name for name in frame.columns}
    if not {column_key(id_column), column_key(column)} <= columns.keys():
        raise InputError(f"The file needs the columns {id_column} and {column}.")
    texts = frame[columns[column_key(column)]]
    rows = zip(frame[columns[column_key(id_column)]].tolist(), texts.tolist(), texts.isna().tolist(), strict=True)
    for line, (image, text, is_blank) in enumerate(rows, 2):
        yield line, str(image if as_id(image) is None else as_id(image)).strip(), "" if is_blank else str(text)


def _marks(frame: Any, count: int) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Each object's area and flags, which a prediction string has no room for."""
    if MARKS_COLUMN not in frame.columns:
        return None, None
    values = [value for cell in frame[MARKS_COLUMN] if cell != NO_MARKS for value in str(cell).split()]
    if len(values) != 2 * count:
        raise InputError(f"{MARKS_COLUMN} needs two numbers for each box. Correct or remove the column.")
    return np.array(values[::2], np.float64), np.array(values[1::2], np.uint8)


def _solution(frame: Any, id_column: str, layout: CellLayout, competition: Competition) -> GroundTruth:
    fields = competition.truth.get("fields", [part for part in layout.fields if part != "score"])
    own = layout_of({"fields": fields, "normalised": layout.box_format.endswith("n")}, scored=False)
    empty = layout.empty if layout.empty and {*own.fields} <= layout.empty.keys() else None
    columns, lines = read_cells(
        _cells(frame, id_column, layout.prediction_column), "solution", own._replace(empty=empty), 2**31
    )
    if columns.faults:
        raise InputError.listing(columns.faults)
    codes, labels = columns.classes.coded()
    classes, marks = Ids(codes, list(map(loosely, labels))), _marks(frame, len(codes))
    objects = ObjectColumns(columns.images, classes, columns.boxes, own.box_format, *marks)
    return ground_truth_from(Origin("the solution"), objects, DatasetFacts(images=list(lines)))


def score(solution: "pandas.DataFrame", submission: "pandas.DataFrame", row_id_column_name: str, rules: str) -> float:
    """`rules` is the text of a competition.toml with the kaggle format; it needs no truth path or splits."""
    competition = replace(parse_competition(rules), splits={})
    with organisers_fault():
        if (layout := competition.layout) is None:
            raise InputError('A Kaggle metric needs format = "kaggle" in [submission].')
        labels = labels_from(competition, _solution(solution, row_id_column_name, layout, competition))
        splits = {WHOLE: labels.split(WHOLE, competition)}
    try:
        with participants_fault():
            submitted = from_cells(
                _cells(submission, row_id_column_name, layout.prediction_column), "The submission", competition
            )
        return score_submitted(competition, splits, submitted)[WHOLE].stats[competition.metrics[0]]
    except SubmissionError as error:
        raise ParticipantVisibleError(str(error)) from None
