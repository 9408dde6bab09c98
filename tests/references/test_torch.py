import json
import re
import socket
from pathlib import Path

import numpy as np
import pytest
import supervision
import torch
import torchmetrics.detection
from hypothesis import given, settings

import detmap
from detmap import compat
from detmap.torchmetrics import MeanAveragePrecision
from support import scenes
from support.commands import run_python
from support.scenes import corners, per_image, same_figures

EXAMPLES = Path(__file__).parents[2] / "examples"
TRUTH, FOUND = scenes.natural(18, images=10, crowds=0.1, whole=True)
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_tensors_of_any_precision_with_gradients(dtype, device):
    def tensor(array):
        return (
            torch.tensor(array, device=device)
            if array.dtype.kind == "i"
            else torch.tensor(array, dtype=dtype, device=device, requires_grad=True) * 1
        )

    predictions, targets = (
        per_image(TRUTH, FOUND, tensor, corners)[0],
        per_image(TRUTH, FOUND, torch.tensor, corners)[1],
    )
    plain = [{key: value.tolist() for key, value in image.items()} for image in predictions]
    evaluators = [detmap.Evaluator(), detmap.Evaluator()]
    for evaluator, side in zip(evaluators, (predictions, plain), strict=True):
        evaluator.update(side, targets)
    assert same_figures(*(evaluator.compute() for evaluator in evaluators)) and evaluators[0].compute().map > 0.05


def test_supervision_detections():
    predictions, targets = per_image(TRUTH, FOUND, layout=corners)
    evaluator = detmap.Evaluator()
    evaluator.update(
        [supervision.Detections(row["boxes"], confidence=row["scores"], class_id=row["labels"]) for row in predictions],
        targets,
    )
    evaluator.update([supervision.Detections.empty()], [supervision.Detections.empty()], image_ids=[99])
    assert same_figures(evaluator.compute(), detmap.evaluate(TRUTH, FOUND))


def computed(metric, seed):
    predictions, targets = per_image(*scenes.awkward(seed), torch.tensor)
    for prediction, target in zip(predictions, targets, strict=True):
        for image in (prediction, target):
            image["labels"] %= 1000  # torchmetrics holds classes in 32 bits
        metric.update([prediction], [{key: value for key, value in target.items() if key != "image_id"}])
    return metric.compute()


def assert_same_output(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key in ours.keys() - {"ious"}:
        torch.testing.assert_close(ours[key], theirs[key], rtol=0, atol=0, msg=key)
    assert {key: torch.as_tensor(table).tolist() for key, table in ours["ious"].items()} == {
        key: torch.as_tensor(table).tolist() for key, table in theirs["ious"].items()
    }


@given(seed=scenes.seeds)
@settings(max_examples=25)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_torchmetrics_on_the_drop_in_and_the_wrapper_in_its_place(seed):
    options = {
        "box_format": "xywh",
        "class_metrics": True,
        "extended_summary": True,
        "average": "micro" if seed % 3 == 0 else "macro",
    }
    original = torchmetrics.detection.MeanAveragePrecision(**options)
    expected = computed(original, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pycocotools.coco.COCO", compat.COCO)
        patch.setattr("pycocotools.cocoeval.COCOeval", compat.COCOeval)
        on_drop_in = torchmetrics.detection.MeanAveragePrecision(**options)
        assert on_drop_in._coco_backend.cocoeval is compat.COCOeval
        assert_same_output(computed(on_drop_in, seed), expected)
    grids = {"iou_thresholds": original.iou_thresholds, "rec_thresholds": original.rec_thresholds}  # rounded to float32
    assert_same_output(computed(MeanAveragePrecision(**options, **grids), seed), expected)


@pytest.mark.parametrize("device", DEVICES)
def test_the_wrapper_gives_pycocotools_values_and_supports_forward(device):
    predictions, targets = per_image(TRUTH, FOUND, lambda array: torch.tensor(array, device=device))
    metric = MeanAveragePrecision("xywh").to(device)
    assert metric(predictions[:4], targets[:4])["map"] == pytest.approx(
        detmap.evaluate(TRUTH, FOUND, images=[1, 2, 3, 4]).map
    )
    metric(predictions[4:], targets[4:])
    assert metric.clone().compute()["map"] == pytest.approx(detmap.evaluate(TRUTH, FOUND).map)
    metric.reset()
    with pytest.warns(UserWarning, match="before the"):
        assert metric.compute()["map"] == -1


def on_rank(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=3)
    predictions, targets = per_image(TRUTH, FOUND, torch.tensor)
    padded = list(torch.utils.data.DistributedSampler(targets, seed=1))
    answers = {}
    for name, images in {"padded": padded, "empty rank": [[], range(7), range(7, 10)][rank]}.items():
        evaluator, metric = detmap.Evaluator("xywh"), MeanAveragePrecision("xywh")
        for image in images:
            for collector in (evaluator, metric):
                collector.update([predictions[image]], [targets[image]])
        answers[name] = [
            evaluator.compute(gather=True).to_dict(),
            metric.compute()["map"].item(),
            evaluator.compute().notes,
        ]
    nameless = detmap.Evaluator("xywh")
    nameless.update(
        predictions[4 * rank : 4 * rank + 4],
        [target | {"image_id": None} for target in targets[4 * rank : 4 * rank + 4]],
    )
    with pytest.raises(detmap.InputError, match="allow_missing_ids"):
        nameless.compute(gather=True)
    answers["no ids"] = nameless.compute(gather=True, allow_missing_ids=True).stats
    (folder / f"{rank}.json").write_text(json.dumps(answers))
    torch.distributed.destroy_process_group()


def test_three_gloo_ranks_get_the_result_of_one_evaluation(tmp_path):
    torch.multiprocessing.start_processes(on_rank, (tmp_path,), nprocs=3, start_method="fork")
    expected = detmap.evaluate(TRUTH, FOUND)
    for rank in range(3):
        answers = json.loads((tmp_path / f"{rank}.json").read_text())
        for name in ("padded", "empty rank"):
            gathered, wrapped, own_notes = answers[name]
            assert (
                gathered["stats"] == expected.stats
                and wrapped == np.float32(expected.map)
                and "this rank alone" in own_notes[0]
            )
        assert "2 repeats" in answers["padded"][0]["notes"][0] and answers["no ids"] == expected.stats


def test_the_examples_agree():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}", "--nproc-per-node=3"]
    runs = [
        run_python(*launcher, EXAMPLES / name)
        for launcher, name in (([], "pytorch_loop.py"), (torchrun, "many_ranks.py"), ([], "lightning_module.py"))
    ]
    assert [run.returncode for run in runs] == [0] * 3, [run.stderr for run in runs]
    assert len({re.search(r"mAP 0\.[1-9]\d+", run.stdout)[0] for run in runs}) == 1


def test_the_ultralytics_example_scores_an_untrained_model(fixtures, tmp_path):
    finished = run_python(EXAMPLES / "ultralytics_model.py", "yolov8n.yaml", fixtures / "yolo/data.yaml", cwd=tmp_path)
    assert "Protocol ultralytics, geometry box: 16 images" in finished.stdout, finished.stderr


def test_torchvisions_boxes_keep_their_format_and_its_empty_targets_are_empty():
    from torchvision.tv_tensors import BoundingBoxes

    target = {
        "boxes": BoundingBoxes([[10, 10, 50, 50]], format="XYWH", canvas_size=(99, 99)),
        "labels": [1],
        "image_id": 1,
    }
    evaluator = detmap.Evaluator("xyxy")
    evaluator.update(
        [{"boxes": [[10, 10, 60, 60]], "scores": [score], "labels": [1]} for score in (0.5, 0.9)],
        [target, {"image_id": 2}],
    )
    assert evaluator.compute().map == 0.5
