import copy
import json

import lvis
import numpy as np
import pytest
from hypothesis import given

from detmap import InputError
from detmap.compat import lvis as ours
from support import polygons, scenes
from support.writers import coco_truth


@pytest.fixture(autouse=True, scope="module")
def numpy_as_lvis_knew_it():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, "float", float, raising=False)
        yield


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@given(seed=scenes.seeds)
def test_figures_arrays_and_text(seed, iou_type, tmp_path, capsys):
    truth, found = scenes.awkward(seed) if iou_type == "bbox" else polygons.awkward(seed, seed % 2)
    random, path = np.random.default_rng(seed), str(coco_truth(tmp_path, scenes.federated(truth, seed)))
    (saved := tmp_path / "found.json").write_text(json.dumps(found))
    cap, as_file = int(random.choice([300, 300, 4, -1])), random.integers(2)
    chosen = {
        name: random.permutation([entry["id"] for entry in truth[section]])[: random.integers(1, 4)].tolist()
        for name, section in (("img_ids", "images"), ("cat_ids", "categories"))
        if random.random() < 0.4
    }

    def run(package):
        labels = package.LVIS(path)
        results = package.LVISResults(labels, str(saved) if as_file else copy.deepcopy(found), cap)
        evaluation = package.LVISEval(labels, results, iou_type)
        vars(evaluation.params).update(chosen)
        evaluation.run()
        evaluation.print_results()
        return evaluation, capsys.readouterr().out

    (expected, expected_text), (actual, text) = run(lvis), run(ours)
    assert all(np.array_equal(actual.eval[key], expected.eval[key]) for key in ("precision", "recall", "counts"))
    assert list(actual.get_results().items()) == list(expected.get_results().items())
    assert text == expected_text


def test_look_ups(tmp_path):
    truth, found = polygons.awkward(3)
    path = str(coco_truth(tmp_path, scenes.federated(truth, 3)))

    def answers(package):
        labels = package.LVIS(path)
        filters = (), ([1],), ([],), (None, [2]), ([1], [1, 2], [5, 900]), (None, [])
        return [
            [labels.get_img_ids(), labels.get_cat_ids(), *(labels.get_ann_ids(*each) for each in filters)],
            [labels.load_anns(), labels.load_cats(None), labels.load_imgs([1]), labels.img_ann_map, labels.cat_img_map],
            [labels.ann_to_mask(record).tolist() for record in labels.load_anns()],
            [row["score"] for row in package.LVISResults(path, copy.deepcopy(found)).get_top_results(1, 0.4)],
        ]

    assert answers(ours) == answers(lvis)


def test_coco_labels_are_refused(fixtures):
    with pytest.raises(InputError, match="use COCOeval"):
        ours.LVISEval(fixtures / "coco/truth.json", fixtures / "coco/predictions.json", "bbox").run()
