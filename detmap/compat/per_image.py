"""pycocotools' `evalImgs`: one dict for each class, size range and image, to and from `Outcomes`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.kernels.score import match
from detmap.kernels.score.assignment import match_overlaps
from detmap.matching.arguments import empty_fates, matching_rules, scratch_with_room
from detmap.matching.combining import by_rising_image
from detmap.matching.outcomes import Block, Outcomes, lane_blocks
from detmap.protocols.rules import Protocol

Fields = dict[str, Any]


class PairMatcher:
    """Match one class in one image from a table of overlaps, which a subclass may have worked out its own way."""

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        self.blocks = [(*block, matching_rules(protocol, *block)) for block in lane_blocks(protocol)]
        self.bounds = np.array([size[1:] for size in protocol.sizes]).T[:, :, None]

    def _partners(self, overlaps: np.ndarray, crowds: np.ndarray, ignored: np.ndarray) -> np.ndarray:
        """[size range, threshold, detection]: the object's place, or -1."""
        partners = np.full((len(self.protocol.sizes), len(self.protocol.thresholds), len(overlaps)), -1)
        if overlaps.size and overlaps.max() >= min(self.protocol.thresholds) - 1e-9:
            roles, scratch = crowds * np.uint8(match.REUSABLE), scratch_with_room(len(crowds), 0, 0)
            for thresholds, sizes, rules in self.blocks:
                counted = np.packbits(~ignored[sizes.start : sizes.stop], axis=0, bitorder="little")[0]
                fates = empty_fates(len(overlaps), 0, len(thresholds) * len(sizes))
                match_overlaps(overlaps, roles, counted, rules, fates, scratch)
                grid = fates.partner.T.reshape(len(sizes), len(thresholds), -1)
                partners[sizes.start : sizes.stop, thresholds.start : thresholds.stop] = grid
        return partners

    def _outside(self, records: Sequence[Fields]) -> np.ndarray:
        areas = np.array([record["area"] for record in records], np.float64)
        return (areas < self.bounds[0]) | (areas > self.bounds[1])

    def entries(self, objects: Sequence[Fields], found: Sequence[Fields], overlaps: Any) -> list[Fields]:
        """One for each size range. `found` is by falling score, and `overlaps` has a row for each."""
        table = (
            np.asarray(overlaps, np.float64)[: len(found)]
            if len(overlaps)
            else np.full((len(found), len(objects)), -1.0)
        )
        if table.shape != (len(found), len(objects)):
            raise InputError(
                f"The IoU table has the shape {table.shape}, not {len(found)} detections by {len(objects)} objects."
            )
        crowds = np.array([bool(record.get("iscrowd")) for record in objects], bool)
        ignored = self._outside(objects) | np.array([bool(record.get("ignore")) for record in objects], bool)
        partners = self._partners(np.ascontiguousarray(table), crowds, ignored)
        found_ids, object_ids = ([record["id"] for record in side] for side in (found, objects))
        scores = [record["score"] for record in found]
        return [
            entry_fields((found_ids, object_ids), scores, *of_size)
            for of_size in zip(partners, self._outside(found), ignored, strict=True)
        ]


def entry_fields(
    ids: tuple[list[Any], list[Any]],
    scores: list[float],
    partners: np.ndarray,
    outside: np.ndarray,
    ignored: np.ndarray,
) -> Fields:
    """For one size range, which some detections are `outside`. `partners` is by [threshold, detection]."""
    (found_ids, object_ids), matched, order = ids, partners >= 0, ignored.argsort(kind="stable")
    found_ignored = outside[None].repeat(len(partners), axis=0)
    found_matches, object_matches = np.zeros(partners.shape), np.zeros((len(partners), len(ignored)))
    if len(place := partners[matched]):
        threshold, row = matched.nonzero()
        found_ignored[matched], found_matches[matched] = ignored[place], np.array(object_ids, np.float64)[place]
        object_matches[threshold, place] = np.array(found_ids, np.float64)[row]
    return {
        "dtIds": list(found_ids),
        "gtIds": [object_ids[place] for place in order.tolist()],
        "dtMatches": found_matches,
        "dtMatched": matched,  # an annotation id of 0 reads as no match in dtMatches
        "gtMatches": object_matches[:, order],
        "dtScores": list(scores),
        "gtIgnore": ignored[order].astype(np.int64),
        "dtIgnore": found_ignored,
    }


def _matched(entry: Fields) -> Any:
    """Clients edit `dtMatches`, so that counts wherever it can tell."""
    return entry["dtMatched"] if "dtMatched" in entry and 0 in entry.get("gtIds", ()) else entry["dtMatches"]


def outcomes_from_entries(
    entries: Sequence[Fields], label: np.ndarray, image: np.ndarray, protocol: Protocol, words: Sequence[range]
) -> Outcomes:
    """From dicts of one size range, each with its class and image. `words` are the thresholds of each block."""
    lanes = len(protocol.thresholds)
    counts, object_counts = ([len(entry[key]) for entry in entries] for key in ("dtScores", "gtIgnore"))
    with_rows = [entry for entry, count in zip(entries, counts, strict=True) if count]
    none = np.empty((lanes, 0), bool)
    matched = np.concatenate([none, *map(_matched, with_rows)], axis=1) != 0
    ignored = np.concatenate([none, *(entry["dtIgnore"] for entry in with_rows)], axis=1) != 0
    scores = np.array([score for entry in with_rows for score in entry["dtScores"]], np.float64)
    counted = np.concatenate([np.empty(0), *(entry["gtIgnore"] for entry in entries)]) == 0

    rank = (np.arange(len(scores)) - (np.cumsum(counts) - counts).astype(np.int64).repeat(counts)).astype(np.int32)
    blocks = []
    for thresholds in words:
        part, bits = slice(thresholds.start, thresholds.stop), 1 << np.arange(len(thresholds))
        packed = np.column_stack([bits @ (matched[part] & ~ignored[part]), bits @ ignored[part]])
        state = np.where(packed.any(axis=1), 1 | match.MATCHED, 1).astype(np.uint8)
        fates = empty_fates(0, 0)._replace(rank=rank, state=state, lanes=packed, counted=counted.view(np.uint8))
        blocks.append(Block(thresholds, range(1), fates))
    found_image = image.repeat(counts).astype(np.int32)
    return Outcomes(
        protocol=protocol,
        class_count=int(label.max(initial=-1)) + 1,
        image=found_image,
        label=label.repeat(counts).astype(np.int32),
        scores=scores,
        object_image=image.repeat(object_counts).astype(np.int32),
        object_label=label.repeat(object_counts).astype(np.int32),
        blocks=tuple(blocks),
        order=by_rising_image(found_image),
    )
