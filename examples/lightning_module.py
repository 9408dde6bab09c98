"""python examples/lightning_module.py"""

import lightning
import torch
from toy import Detector, Shapes, collate

from detmap.torchmetrics import MeanAveragePrecision


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.detector, self.metric = Detector(), MeanAveragePrecision(box_format="xyxy")

    def validation_step(self, batch):
        images, targets = batch
        self.metric.update(self.detector(images), targets)

    def on_validation_epoch_end(self):
        self.log("map", self.metric.compute()["map"])
        self.metric.reset()


loader = torch.utils.data.DataLoader(Shapes(), batch_size=8, collate_fn=collate)
trainer = lightning.Trainer(logger=False, enable_progress_bar=False)
print(f"mAP {trainer.validate(Model(), loader, verbose=False)[0]['map']:.6f}")
