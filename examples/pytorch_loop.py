"""python examples/pytorch_loop.py"""

import torch
from toy import Detector, Shapes, collate

import detmap

model, evaluator = Detector().eval(), detmap.Evaluator(box_format="xyxy")
with torch.no_grad():
    for images, targets in torch.utils.data.DataLoader(Shapes(), batch_size=8, collate_fn=collate):
        evaluator.update(model(images), targets)
print(f"mAP {evaluator.compute().map:.6f}")
