"""What the matching kernels take and give.

A lane is one IoU threshold in one size range: bit `range * thresholds + threshold` of a word.
"""

from typing import NamedTuple

from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    DoubleTable,
    Indexes,
    IndexTable,
    Integers,
    IntegerTable,
    Singles,
)

MOST_LANES, MOST_RANGES = 60, 6

# An object's role under a protocol.
IGNORED = 1  # need not be found, and what finds it does not count
REUSABLE = 2  # absorbs any number of detections
REGION = 4  # overlap is the share of the detection inside it, and it is tried after plain objects
ABSENT = 8  # takes no part

# A detection's state: a bit for each size range in which it counts if unmatched, and this one.
MATCHED = 1 << MOST_RANGES
MOST_AT_ONCE = 128  # detections whose candidates are listed together
HIT, ABSORBED = 0, 1  # columns of `lanes`


class Grouped(NamedTuple):
    """Image i has the rows order[starts[i]:starts[i + 1]]."""

    order: Indexes
    starts: Integers
    label: Indexes


class ListedPairs(NamedTuple):
    """Overlaps that were worked out beforehand: detection d has starts[d]..starts[d + 1]. Empty for boxes."""

    starts: Integers
    objects: Indexes
    overlaps: Doubles
    seats: Indexes  # working space: each object's place in the scratch


class Inputs(NamedTuple):
    objects: Grouped
    object_boxes: DoubleTable
    object_areas: Doubles
    roles: Bytes
    found: Grouped  # each image's part of its order gets sorted by score
    boxes: DoubleTable
    areas: Doubles  # empty for the boxes' own; negative for a detection that takes no part
    scores: Doubles
    listed: Grouped
    verdicts: Bytes
    pairs: ListedPairs


class Rules(NamedTuple):
    thresholds: Doubles  # these three end in NaN, up to a multiple of four
    least_areas: Doubles  # of each size range
    negated_most_areas: Doubles
    threshold_count: int
    range_count: int
    pixels: int
    best_only: bool  # a detection has no second choice
    later_wins: bool  # among equal overlaps
    class_cap: int
    image_cap: int
    federated: bool  # a class is scored only in the images that verify it
    drop_empty: bool


class Fates(NamedTuple):
    rank: Indexes  # among the rows that share its cap; -1 where a detection is dropped
    state: Bytes
    lanes: IntegerTable  # set where MATCHED
    counted: Bytes  # for each object, a bit for each size range in which it must be found
    partner: IndexTable  # each detection's object in each lane; no rows if unwanted
    partner_overlap: DoubleTable


# Columns of `Scratch.classes`, all zero between images, and of `Scratch.objects`.
FIRST, STOP, SEEN, VERDICT = range(4)
ROW, ROLE, EXCUSED, TAKEN = range(4)


class Scratch(NamedTuple):
    classes: IndexTable
    objects: IntegerTable  # one image's, grouped by class
    boxes: DoubleTable
    stripes: IntegerTable
    slabs: DoubleTable
    near: IntegerTable  # a detection, a word of the index, and its bits that are near
    found: Indexes  # the candidates: a detection, the place of an object, and their overlap
    places: Indexes
    overlaps: Doubles
    hopeful: Indexes  # detections that may have candidates
    spare: Indexes
    rough_scores: Singles
