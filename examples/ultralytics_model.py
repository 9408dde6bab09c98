"""python examples/ultralytics_model.py MODEL.pt data.yaml"""

import sys

from ultralytics import YOLO

import detmap

model, truth = YOLO(sys.argv[1]), detmap.load_ground_truth(sys.argv[2])
evaluator = detmap.Evaluator(target_box_format="xywh", protocol="ultralytics")
for position, path in enumerate(truth.image_paths):
    rows = truth.objects.image == position
    target = {"boxes": truth.objects.boxes[rows], "labels": truth.objects.label[rows], "image_id": path}
    evaluator.update(model.predict(path, conf=0.001, verbose=False), [target])
print(evaluator.compute())
