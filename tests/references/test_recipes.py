"""The training recipes, as the docs print them, in the real libraries."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from ultralytics import YOLO
from ultralytics.engine.results import Results

import detmap

PAGE = (Path(__file__).parents[2] / "docs/validation-loops.md").read_text(encoding="utf-8")
ROWS = {"": "0 .5 .5 .75 .75", "-obb": "0 .125 .125 .875 .125 .875 .875 .125 .875"}


def recipe(word, **names):
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if word in block)
    exec(code, names := {"detmap": detmap, **names})
    return names


def yolo_dataset(root, row):
    for folder in ("images", "labels"):
        (root / folder / "val").mkdir(parents=True)
    for number in range(4):
        Image.new("RGB", (128, 96), (60 * number, 9, 9)).save(root / f"images/val/{number}.jpg")
        (root / f"labels/val/{number}.txt").write_text(row)
    (root / "data.yaml").write_text(f"path: {root}\ntrain: images/val\nval: images/val\nnames: ['a, b', dog]\n")
    return root / "data.yaml"


@pytest.mark.parametrize("task", ROWS)
def test_two_epochs_of_ultralytics(task, tmp_path):
    data, model = yolo_dataset(tmp_path, ROWS[task]), YOLO(f"yolov8n{task}.yaml")
    recipe("ultralytics_callback", model=model)
    quick = {"imgsz": 64, "workers": 0, "plots": False, "conf": 1e-6, "project": tmp_path, "device": "cpu"}
    model.train(data=data, epochs=2, amp=False, pretrained=False, **quick)
    rows = list(csv.DictReader(model.trainer.csv.read_text().splitlines()))
    assert len(rows) == 2 and all(None not in row and row["detmap/class_ap/a_b"] == row["detmap/map"] for row in rows)

    def with_perfect_predictions(validator):
        def update(_, batch):
            truths = [validator._prepare_batch(index, batch) for index in range(len(batch["img"]))]
            found = [{"bboxes": one["bboxes"], "cls": one["cls"], "conf": one["cls"] + 0.9} for one in truths]
            type(validator).update_metrics(validator, found, batch)

        validator.update_metrics = update

    validator = model.trainer.validator
    with_perfect_predictions(validator)
    figures = validator(model=model.trainer.last)
    assert figures["detmap/map"] == figures["detmap/APm"] == 1 and np.isnan(figures["detmap/APs"])
    result = recipe("model.predict", model=model, data=data, images=tmp_path / "images/val")["result"]
    assert result.geometry == ("rotated" if task else "box")


@pytest.mark.parametrize("geometry", ["box", "mask", "keypoints", "rotated"])
def test_results_are_joined_by_file_and_class_name(geometry):
    masks, points = torch.zeros(1, 50, 60, dtype=torch.uint8), torch.full((1, 17, 3), 2.0)
    masks[0, 10:30, 10:40] = 1
    shapes = {"boxes": torch.tensor([[10, 10, 40, 30, 0.9, 1]]), "masks": masks, "keypoints": points}
    if geometry == "rotated":
        shapes = {"obb": torch.tensor([[25, 20, 30, 20, 0, 0.9, 1]])}
    outline = [[10, 10, 40, 10, 40, 30, 10, 30]]
    record = {"bbox": [10, 10, 30, 20], "area": 600, "segmentation": outline, "keypoints": [2] * 51, "category_id": 0}
    truth = {
        "images": [{"id": 2 - at, "file_name": f"{at + 1}.jpg", "width": 60, "height": 50} for at in range(2)],
        "categories": [{"id": 0, "name": "dog"}, {"id": 1, "name": "cat"}],
        "annotations": [record | {"id": 1, "image_id": 2}],
    }
    image, names = np.zeros((50, 60, 3), np.uint8), {0: "cat", 1: "dog"}
    nothing = {key: value[:0] for key, value in shapes.items() if key in ("boxes", "obb")}
    results = [Results(image, "/data/1.jpg", names, **shapes), Results(image, "/data/2.jpg", names, **nothing)]
    evaluator = detmap.Evaluator(ground_truth=truth, geometry=geometry)
    evaluator.update(results)
    assert detmap.evaluate(truth, results, geometry=geometry).map == evaluator.compute().map == pytest.approx(1)
    with pytest.raises(detmap.InputError, match="2 results are for"):
        detmap.evaluate(truth, results[:1] * 2)


def test_results_against_a_data_yaml_and_in_a_report(tmp_path):
    data, image = yolo_dataset(tmp_path, ROWS[""]), np.zeros((96, 128, 3), np.uint8)
    paths, box = sorted(map(str, tmp_path.glob("images/val/*"))), [16, 12, 112, 84]
    results = [Results(image, path, {0: "dog", 1: "a, b"}, torch.tensor([[*box, 0.9, 1]])) for path in paths]
    assert detmap.evaluate(data, results).map == pytest.approx(1)
    evaluator = detmap.Evaluator()
    evaluator.update(results, [{"boxes": [box], "labels": [label]} for label in ("a, b", "a, b", "a, b", "dog")])
    detmap.report.write_report(evaluator.compute(), tmp_path / "report.html")
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_trainers_figures_are_those_of_its_models_predictions(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.YolosConfig(**sizes, image_size=[32, 48], num_detection_tokens=8, id2label={0: "cat"})
    model = transformers.YolosForObjectDetection(config).eval()
    processor = transformers.YolosImageProcessor(size={"height": 32, "width": 48})
    boxes, rows = [[20 + 3 * at, 16, 48, 32] for at in range(5)], []
    for at, box in enumerate(boxes):
        labels = {"image_id": at, "annotations": [{"bbox": box, "category_id": 0, "area": 48 * 32, "iscrowd": 0}]}
        rows.append(processor(Image.new("RGB", (96, 64), (50 * at, 0, 0)), labels, return_tensors="pt"))

    def collate(batch):
        pixels = torch.cat([row["pixel_values"] for row in batch])
        return {"pixel_values": pixels, "labels": [row["labels"][0] for row in batch]}

    arguments = transformers.TrainingArguments(
        tmp_path, per_device_eval_batch_size=2, remove_unused_columns=False, use_cpu=True
    )
    trainer = transformers.Trainer(model, arguments, collate, eval_dataset=rows)
    recipe("trainer_metrics", processor=processor, trainer=trainer)
    figures = trainer.evaluate()
    assert trainer.evaluate()["eval_map"] == figures["eval_map"]
    evaluator = detmap.Evaluator(target_box_format="xywh")
    found = processor.post_process_object_detection(model(collate(rows)["pixel_values"]), 0.0, [(64, 96)] * 5)
    evaluator.update(found, [{"boxes": [box], "labels": [0]} for box in boxes])
    assert figures["eval_map"] > 0.1
    assert [figures["eval_class_ap/cat"], figures["eval_APm"]] == pytest.approx([evaluator.compute().map] * 2)


@pytest.mark.parametrize("form", [{}, {"return_binary_maps": True}, {"return_coco_annotation": True}], ids=str)
def test_mask2formers_post_processing(form):
    masks = torch.zeros(2, 384, 384, dtype=torch.bool)
    masks[0, 10:100, 20:200] = masks[1, 200:300, 50:90] = True
    outputs = transformers.models.mask2former.modeling_mask2former.Mask2FormerForUniversalSegmentationOutput(
        class_queries_logits=torch.tensor([[[9.0, 0, 0], [0, 9, 0]]]), masks_queries_logits=masks[None] * 20.0 - 10
    )
    processor = transformers.Mask2FormerImageProcessor()
    found = processor.post_process_instance_segmentation(outputs, target_sizes=[(384, 384)], **form)
    evaluator = detmap.Evaluator(geometry="mask")
    evaluator.update(found, [{"mask_labels": masks, "class_labels": [0, 1]}])
    assert evaluator.compute().map == pytest.approx(1)
