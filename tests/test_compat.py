"""Each client runs twice, on pycocotools and on the drop-in, and must see the same."""

import contextlib
import copy
import io
import json
import pickle

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import pytest
from hypothesis import given, settings

from detmap import InputError, compat
from detmap.compat.entries import EntryView
from support import scenes
from support.batch_loop import assign, graded, read_after_evaluate, step_by_hand
from support.reference import coco_of
from support.writers import put

TRUTH, FOUND = scenes.natural(15, crowds=0.1)
LIBRARIES = [(pycocotools.coco, pycocotools.cocoeval.COCOeval), (compat, compat.COCOeval)]


def finish(evaluation):
    evaluation.accumulate()
    with contextlib.redirect_stdout(io.StringIO()) as text:
        evaluation.summarize()
    arrays = {key: evaluation.eval[key] for key in ("precision", "recall", "scores", "counts")}
    return arrays | {"stats": evaluation.stats, "text": text.getvalue()}


def assert_same(client):
    theirs, ours = (client(*library) for library in LIBRARIES)
    np.testing.assert_equal(ours, theirs)


def evaluated(module, evaluator, truth=TRUTH, found=FOUND, **params):
    coco = coco_of(truth, module) if isinstance(truth, dict) else module.COCO(str(truth))
    evaluation = evaluator(coco, coco.loadRes(copy.deepcopy(found)), "bbox")
    vars(evaluation.params).update(copy.deepcopy(params))
    evaluation.evaluate()
    return evaluation


@given(seed=scenes.seeds)
@pytest.mark.filterwarnings("ignore:the results|the ground truth")
def test_arrays_stats_and_text_are_identical(seed, tmp_path):
    truth, found = scenes.awkward(seed)
    classes = [entry["id"] for entry in truth["categories"]]
    params = [
        {},
        {"useCats": 0, "catIds": classes},
        {"maxDets": [1000, 100, 300]},
        {"maxDets": [1, 2, 5], "catIds": [classes[0], 99], "imgIds": [truth["images"][0]["id"]]},
        {"iouThrs": np.linspace(0.5, 0.95, 10, dtype=np.float32).astype(float)[::-1], "recThrs": np.linspace(0, 1, 11)},
    ][seed % 5]
    if seed % 2:
        truth, found = put(tmp_path / "gt.json", json.dumps(truth)), str(put(tmp_path / "dt.json", json.dumps(found)))
    assert_same(lambda *library: finish(evaluated(*library, truth, found, **params)))


@given(seed=scenes.seeds)
@settings(max_examples=25)
@pytest.mark.filterwarnings("ignore:the results|the ground truth")
def test_eval_imgs_and_ious_are_identical(seed):
    def client(*library):
        evaluation = evaluated(*library, *scenes.awkward(seed), useCats=int(seed % 3 > 0))
        entries = [
            entry and {key: value for key, value in entry.items() if key != "dtMatched"}
            for entry in evaluation.evalImgs
        ]
        return entries, evaluation.ious, finish(evaluation)

    assert_same(client)


@pytest.mark.parametrize("per_batch", [step_by_hand, read_after_evaluate])
def test_the_torchvision_and_detr_sequence(per_batch, tmp_path):
    def client(module, evaluator):
        truth = copy.deepcopy(module.COCO(str(put(tmp_path / "gt.json", json.dumps(TRUTH)))))
        evaluation = evaluator(truth, iouType="bbox")
        batches = [7, 2, 9], [12], [1, 3, 4, 5], [6, 8, 10, 11, 2]  # image 2 comes again as padding
        found = [row for row in FOUND if row["image_id"] != 12]
        assign(evaluation, *pickle.loads(pickle.dumps(graded(evaluation, found, batches, per_batch))))
        return finish(evaluation), pickle.loads(pickle.dumps(evaluation.eval))["counts"], evaluation.stats.tolist()

    assert_same(client)


def without_additions(entries):
    return [entry and {key: value for key, value in entry.items() if key != "dtMatched"} for entry in entries]


@given(seed=scenes.seeds)
@settings(max_examples=30)
@pytest.mark.filterwarnings("ignore:the results|the ground truth")
def test_batches_survive_pickling_and_edits(seed, tmp_path):
    truth, found = scenes.awkward(seed)
    path = put(tmp_path / "gt.json", json.dumps(truth))
    images = np.random.default_rng(seed).permutation([image["id"] for image in truth["images"]]).tolist()

    def client(module, evaluator):
        evaluation = evaluator(module.COCO(str(path)), iouType="bbox")
        if seed % 3 == 0:  # more lanes than one word holds
            evaluation.params.iouThrs = np.arange(2, 20) / 20
            evaluation.params.areaRng += [[0, 100], [50, 400], [100, 1e5]]
            evaluation.params.areaRngLbl += ["a", "b", "c"]
        batches = [images[start : start + 2] for start in range(0, len(images), 2)]
        gathered = graded(evaluation, found, batches, [step_by_hand, read_after_evaluate][seed % 2])
        figures = [finish(assign(evaluation, *pickle.loads(pickle.dumps(gathered))))]
        for entry in [entry for entry in evaluation.evalImgs if entry][::3]:
            entry["dtMatches"][:, :1] = 0
            entry["dtScores"] = [score / 2 for score in entry["dtScores"]]
        return figures, finish(evaluation), without_additions(evaluation.evalImgs)

    assert_same(client)


@pytest.mark.parametrize("per_batch", [step_by_hand, read_after_evaluate])
def test_entries_become_dicts_only_when_read(per_batch):
    evaluation = compat.COCOeval(coco_of(TRUTH, compat), iouType="bbox")
    images, grid = graded(evaluation, FOUND, [[1, 2, 3], [4, 5, 6]], per_batch)
    packed = pickle.dumps(grid)
    finish(assign(evaluation, images, grid))
    entries = [entry for entry in evaluation.evalImgs if entry]
    assert {type(entry) for entry in entries} == {EntryView}
    readers = dict, copy.copy, lambda entry: {} | entry, lambda entry: json.loads(json.dumps(entry, default=list_of))
    for entry, read in zip(entries, readers, strict=False):
        assert "dtScores" in read(entry)
    assert len(packed) < len(pickle.dumps(list(map(dict, entries)))) / 3


def list_of(array):
    return array.tolist()


def test_later_edits_do_not_reach_what_was_evaluated():
    def client(*library):
        evaluation = evaluated(*library, copy.deepcopy(TRUTH))
        for row in (*evaluation.cocoGt.anns.values(), *evaluation.cocoDt.anns.values()):
            row["bbox"][2] /= 2
            row["id"] += 1000
        return evaluation.ious, without_additions(evaluation.evalImgs), finish(evaluation)

    assert_same(client)


@pytest.mark.parametrize("edited", ["ious", "_gts"])
def test_edits_between_the_steps_are_seen(edited):
    def client(*library):
        evaluation = evaluated(*library, copy.deepcopy(TRUTH))
        for part in getattr(evaluation, edited).values():
            if len(part) and edited == "ious":
                part *= 0.8
            elif len(part):
                part[0]["ignore"] = 1
        size = evaluation.params.areaRng[0]
        return without_additions(evaluation.evaluateImg(*key, size, 100) for key in evaluation.ious)

    assert_same(client)


def test_edits_to_the_dicts_are_seen(tmp_path):
    def client(module, evaluator):
        truth = module.COCO(str(put(tmp_path / "gt.json", json.dumps(TRUTH))))
        found = truth.loadRes(copy.deepcopy(FOUND))
        for row in truth.dataset["annotations"][::3]:
            row["iscrowd"] = 1
        for row in found.dataset["annotations"]:
            row["area"] *= 0.2
        truth.dataset["annotations"] = truth.dataset["annotations"][5:]  # without createIndex this has no effect
        del truth.dataset["info"]
        figures = []
        for _ in range(2):
            evaluation = evaluator(truth, found, "bbox")
            evaluation.evaluate()
            figures.append(finish(evaluation))
            truth.createIndex()
        return figures

    assert_same(client)


def test_subclasses_that_override_the_steps():
    def client(module, evaluator):
        class Stricter(evaluator):
            def computeIoU(self, imgId, catId):
                return np.square(super().computeIoU(imgId, catId))

        return finish(pickle.loads(pickle.dumps(evaluated(module, evaluator)))), finish(evaluated(module, Stricter))

    assert_same(client)


def test_the_getters(tmp_path):
    path = put(tmp_path / "gt.json", json.dumps(TRUTH | {"images": TRUTH["images"][::-1]}))

    def client(module, _):
        coco = module.COCO(str(path))
        matrix = np.array([[row["image_id"], *row["bbox"], row["score"], row["category_id"]] for row in FOUND])
        results = [
            {key: row[key] for key in ("id", "area", "bbox", "score", "image_id")}
            for row in coco.loadRes(matrix).anns.values()
        ]
        return (
            (
                coco.getImgIds(),
                coco.getCatIds(),
                coco.getCatIds(catNms=["kind 2x"]),
                sorted(coco.getImgIds(catIds=[1, 2])),
            ),
            (coco.getAnnIds(), coco.getAnnIds(imgIds=3), coco.getAnnIds([1, 2, 3], [1, 2], [100, 9000], False)),
            (coco.loadAnns([1, 2]), coco.loadCats(1), coco.loadImgs([3]), dict(coco.catToImgs), results),
        )

    assert_same(client)


def test_dicts_are_built_only_when_read_and_results_are_left_unchanged(fixtures):
    coco, found = (
        compat.COCO(fixtures / "coco/truth.json"),
        json.loads((fixtures / "coco/predictions.json").read_text()),
    )
    evaluation = compat.COCOeval(coco, coco.loadRes(found), "bbox")
    evaluation.evaluate()
    finish(evaluation)
    assert not {"dataset", "evalImgs", "ious"} & {*vars(coco), *vars(evaluation.cocoDt), *vars(evaluation)}
    assert "area" in evaluation.cocoDt.anns[1] and "area" not in found[0]


def test_pycocotools_faults_are_not_copied():
    truth = scenes.dataset([(1, 1, (0, 0, 9, 9), {"id": 0})], classes=(1, 2))
    for read_entries in (False, True):
        evaluation = evaluated(*LIBRARIES[1], truth, scenes.results([(1, 1, (0, 0, 9, 9), 1)]))
        assert not read_entries or evaluation.evalImgs[0]["gtIds"] == [0]
        assert finish(evaluation)["stats"][0] == pytest.approx(1)
        evaluation.params.catIds = [2]
        assert finish(evaluation)["stats"][0] == -1
    assert finish(evaluated(*LIBRARIES[1], truth, []))["stats"][0] == 0


def test_what_cannot_be_scored_is_refused():
    coco = coco_of(TRUTH, compat)
    with pytest.raises(InputError, match=r"no masks.*iouType='bbox'"), pytest.warns(match="scored by their boxes"):
        compat.COCOeval(coco, coco.loadRes(FOUND)).evaluate()
    with pytest.raises(InputError, match="Use one of bbox, segm"):
        compat.COCOeval(coco, coco.loadRes(FOUND), "panoptic").evaluate()
    with pytest.raises(InputError, match="not finite"):
        coco.loadRes([FOUND[0] | {"bbox": [np.nan] * 4}])
    with pytest.raises(InputError, match="image 99"):
        coco.loadRes([FOUND[0] | {"image_id": 99}])


def test_results_loaded_as_a_dataset_and_single_ids(tmp_path):
    annotations = [row | {"id": number, "area": 5} for number, row in enumerate(FOUND, 1)]
    path = put(tmp_path / "dt.json", json.dumps(TRUTH | {"annotations": annotations}))

    def client(module, evaluator):
        evaluation = evaluator(coco_of(TRUTH, module), module.COCO(str(path)), "bbox")
        evaluation.params.catIds = 1
        evaluation.evaluate()
        return finish(evaluation)

    assert_same(client)
