"""The drop-in's masks against pycocotools, on seeded scenes."""

import copy
import json
from itertools import groupby

import numpy as np
import pytest
from pycocotools import coco, cocoeval
from pycocotools import mask as theirs

from detmap import InputError, evaluate
from detmap.compat import COCO, COCOeval
from detmap.compat import mask as ours

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def assert_same(got, wanted):
    assert type(got) is type(wanted)
    if isinstance(wanted, np.ndarray):
        assert (got.dtype, got.shape, got.flags.fnc) == (wanted.dtype, wanted.shape, wanted.flags.fnc)
    np.testing.assert_equal(got, wanted)


def polygons(rng, height, width):
    """Ragged, self-crossing, and partly outside."""
    lengths = [rng.integers(6, 16), *rng.integers(2, 16, rng.integers(3))]
    return [
        (rng.uniform(-0.3, 1.3, n) * np.resize([width, height], n)).round(rng.integers(3)).tolist() for n in lengths
    ]


def listed_counts(pixels):
    flat = pixels.ravel("F").tolist()
    return {"size": list(pixels.shape), "counts": [0] * flat[0] + [len(list(run)) for _, run in groupby(flat)]}


@pytest.mark.parametrize("seed", range(40))
def test_each_mask_function_equals_pycocotools(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 70, 2).tolist()
    pixels = np.asfortranarray(rng.random((*size, 4)) < [0, 1, 0.5, 0.05], np.uint8)
    parts, boxes = polygons(rng, *size), rng.uniform(0, 50, (3, 4))
    counts = [listed_counts(pixels[..., n]) for n in range(4)]
    padded = {"size": size, "counts": [*counts[2]["counts"][:1], 0, 0, *counts[2]["counts"][1:]]}
    drawn = theirs.frPyObjects(parts, *size)
    rles = [*theirs.encode(pixels), *drawn, *theirs.frPyObjects(boxes, *size)]
    text = {"size": size, "counts": rles[2]["counts"].decode()}
    other = theirs.encode(np.ones((71, 3), np.uint8, order="F"))
    crowds = rng.integers(2, size=len(rles)).tolist()
    calls = [
        *(("frPyObjects", given, *size) for given in (parts, boxes, counts, counts[2], padded)),
        *(("encode", given) for given in (pixels, pixels[..., 2], pixels[..., :0], pixels[:0])),
        *((name, given) for name in ("decode", "area", "toBbox") for given in (rles, rles[-1], text)),
        *(
            ("merge", given, both)
            for given in (drawn, rles[1:3], rles[2:], [text], [text, other], [])
            for both in (0, 1)
        ),
        *(("iou", given, rles, crowds) for given in (rles[1:], [other], [])),
        ("iou", boxes, boxes[:2], [0, 1]),
        ("area", []),
        ("toBbox", []),
    ]
    for name, *arguments in calls:
        assert_same(getattr(ours, name)(*arguments), getattr(theirs, name)(*arguments))
    assert ours.encode(np.ascontiguousarray(pixels, bool)) == rles[:4]


SHORT, SOUND = {"size": [4, 4], "counts": b"12"}, {"size": [2, 2], "counts": b"13"}


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("iou", ([SHORT], [SOUND], [0]), "fewer than"),
        ("iou", ([SOUND], [SOUND], []), "iscrowd"),
        ("merge", ([SOUND, {**SOUND, "counts": "19"}],), "more than"),
        ("decode", ({**SOUND, "size": [10**6, 10**6]},), "at most"),
        ("decode", ([],), "one size"),
        ("area", ({**SOUND, "counts": [1, 3]},), "frPyObjects"),
        ("toBbox", ({**SOUND, "counts": "1~"},), "character"),
        ("encode", (np.ones((2, 2)),), "float64"),
        ("frPyObjects", ([[0, 0, 1e12, 0, 5, 5]], 9, 9), "limit"),
        ("frPyObjects", ([[0, 0, np.nan, 0, 5, 5]], 9, 9), "finite"),
        ("frPyObjects", ([[0, 0, 5, 5]], 9, 9), "Polygons"),
        ("frPyObjects", ({**SOUND, "counts": [5, -1]}, 2, 2), "negative"),
    ],
)
def test_broken_masks_are_refused(name, arguments, cause):
    with pytest.raises(InputError, match=cause):
        getattr(ours, name)(*arguments)


def scene(seed, form):
    rng = np.random.default_rng(seed)
    images = [{"id": n, "height": int(rng.integers(20, 200)), "width": int(rng.integers(20, 200))} for n in (5, 2, 9)]
    objects, results = [], []
    for number in range(1, 19):
        image = images[rng.integers(3)]
        size, place = (image["height"], image["width"]), {"image_id": image["id"], "category_id": int(rng.integers(2))}
        parts, crowd = polygons(rng, *size), int(rng.random() < 0.2)
        rle = theirs.merge(theirs.frPyObjects(parts, *size))
        shape = listed_counts(theirs.decode(rle)) if crowd else parts
        measures = {"area": int(theirs.area(rle)), "bbox": theirs.toBbox(rle).tolist()}
        objects.append({"id": number, **place, **measures, "iscrowd": crowd, "segmentation": shape})
        for _ in range(rng.integers(1, 4)):
            moved = [(part + rng.normal(0, rng.choice([0, 1, 6]), len(part))).tolist() for part in parts]
            rle = theirs.merge(theirs.frPyObjects(moved, *size))
            result = {**place, "score": int(rng.integers(5)) / 4}
            if form != "no boxes" and not (form == "first has no box" and not results):
                result["bbox"] = theirs.toBbox(rle).tolist()
            if form != "some rectangles" or number % 3:
                result["segmentation"] = moved if form == "polygons" else {**rle, "counts": rle["counts"].decode()}
            results.append(result)
    return {"images": images, "categories": [{"id": 0}, {"id": 1}], "annotations": objects}, results


def saved(folder, *contents):
    paths = [folder / "truth.json", folder / "results.json"]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(json.dumps(content))
    return list(map(str, paths))


def scored(evaluator, truth, results, kind, **params):
    evaluation = evaluator(truth, results, kind)
    vars(evaluation.params).update(params)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("source", ["paths", "dicts", "edited"])
@pytest.mark.parametrize("form", ["strings", "polygons", "no boxes", "first has no box", "some rectangles"])
@pytest.mark.parametrize(
    ("seed", "kind", "params"),
    [(0, "segm", {}), (1, "segm", {"useCats": 0}), (2, "segm", {"imgIds": [2, 9], "catIds": [1]}), (3, "bbox", {})],
)
def test_evaluation_equals_pycocotools(tmp_path, source, form, seed, kind, params):
    dataset, records = scene(seed, form)
    truth_path, results_path = saved(tmp_path, dataset, records)
    runs = []
    for loader, evaluator in ((COCO, COCOeval), (coco.COCO, cocoeval.COCOeval)):
        truth = loader(dataset if source == "dicts" and loader is COCO else truth_path)
        results = truth.loadRes(copy.deepcopy(records) if source == "dicts" else results_path)
        if source == "edited":
            truth.anns[1]["segmentation"] = [[0, 0, 30, 0, 30, 30]]
            results.anns[2]["area"] = 5
        runs.append(scored(evaluator, truth, results, kind, **params))
    got, wanted = runs
    assert wanted.stats[1] > 0
    assert_same(got.stats, wanted.stats)
    for key in ("precision", "recall", "scores"):
        np.testing.assert_array_equal(got.eval[key], wanted.eval[key])
    np.testing.assert_equal(got.ious, wanted.ious)
    for entry, reference in zip(got.evalImgs, wanted.evalImgs, strict=True):
        for key in reference or ():
            np.testing.assert_array_equal(entry[key], reference[key])
        assert (entry is None) == (reference is None)


@pytest.mark.parametrize("form", ["strings", "no boxes", "first has no box", "some rectangles"])
def test_records_and_their_masks_equal_pycocotools(tmp_path, form):
    truth_path, results_path = saved(tmp_path, *scene(4, form))
    got, wanted = COCO(truth_path), coco.COCO(truth_path)
    np.testing.assert_equal(got.loadRes(results_path).anns, wanted.loadRes(results_path).anns)
    for record in wanted.anns.values():
        assert_same(got.annToRLE(record), wanted.annToRLE(record))
        assert_same(got.annToMask(record), wanted.annToMask(record))


@pytest.mark.parametrize("seed", range(3))
def test_boundaries_score_as_evaluate_does_in_columns_and_in_steps(tmp_path, seed):
    dataset, records = scene(seed, "strings")
    dataset["annotations"][0]["ignore"] = 1
    truth_path, results_path = saved(tmp_path, dataset, records)
    truth = COCO(truth_path)
    evaluation = scored(COCOeval, truth, truth.loadRes(results_path), "boundary")
    assert truth._table is not None  # no dicts were built
    assert evaluation.stats[0] == pytest.approx(
        next(iter(evaluate(dataset, records, geometry="boundary").stats.values()))
    )
    assert evaluation.stats[0] < scored(COCOeval, truth, truth.loadRes(records), "segm").stats[0]
    precision = evaluation.eval["precision"]
    assert evaluation.evalImgs
    evaluation.accumulate()
    np.testing.assert_array_equal(evaluation.eval["precision"], precision)


def test_a_broken_mask_is_named_by_its_place_in_the_file_and_does_not_stop_boxes(tmp_path):
    dataset, records = scene(0, "strings")
    records[-1]["segmentation"]["counts"] = "12"
    truth_path, results_path = saved(tmp_path, dataset, records)
    truth = COCO(truth_path)
    assert scored(COCOeval, truth, truth.loadRes(results_path), "bbox").stats[0] > 0
    with pytest.raises(InputError, match=f"record {len(records)}: .*fewer than"):
        scored(COCOeval, truth, truth.loadRes(results_path), "segm", imgIds=[records[-1]["image_id"]])


def test_no_results_score_zero():
    truth = COCO(scene(0, "strings")[0])
    evaluation = scored(COCOeval, truth, truth.loadRes([]), "segm")
    assert evaluation.stats[0] == 0
    assert any(evaluation.evalImgs)


def _square_and_its_box(dataset=COCO):
    truth = dataset()
    square = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 2, 6, 6], "area": 36, "iscrowd": 0}
    truth.dataset = {
        "info": {},
        "images": [{"id": 1, "width": 10, "height": 10}],
        "categories": [{"id": 1}, {"id": 2}],
        "annotations": [square | {"segmentation": [[2, 2, 8, 2, 8, 8, 2, 8]]}],
    }
    truth.createIndex()
    return truth, {"image_id": 1, "category_id": 1, "bbox": [2, 2, 6, 6], "score": 1}


class _InSteps(COCOeval):
    def computeIoU(self, imgId, catId):
        return super().computeIoU(imgId, catId)


@pytest.mark.parametrize("evaluator", [COCOeval, _InSteps])
@pytest.mark.parametrize("way", ["untouched", "read first", "loaded by pycocotools"])
def test_boxes_that_are_scored_as_masks_always_warn(way, evaluator):
    truth, box = _square_and_its_box(coco.COCO if way == "loaded by pycocotools" else COCO)
    results = truth.loadRes([box])
    if way == "read first":
        assert len(results.anns) == 1
    evaluation = evaluator(truth, results, "segm")
    with pytest.warns(match="scored by their boxes"):
        evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval["recall"][:, 0, 0, -1].tolist() == [1] * 10


@pytest.mark.filterwarnings("error")
def test_only_a_class_that_the_ground_truth_lacks_is_left_out_with_a_warning():
    truth, box = _square_and_its_box()
    drawn = box | {"segmentation": [[2, 2, 8, 2, 8, 8]]}
    evaluation = COCOeval(truth, truth.loadRes([drawn, drawn | {"category_id": 2}]), "segm")
    evaluation.params.catIds = [1]
    evaluation.evaluate()
    with pytest.warns(match="does not list are left out: 0"):
        COCOeval(truth, truth.loadRes([box, box | {"category_id": 0}]), "bbox").evaluate()
