"""torchrun --standalone --nproc-per-node 3 examples/many_ranks.py"""

import torch
import torch.distributed as distributed
from toy import Detector, Shapes, collate

import detmap

distributed.init_process_group("gloo")  # or "nccl", after torch.cuda.set_device
dataset, model, evaluator = Shapes(), Detector().eval(), detmap.Evaluator(box_format="xyxy")
sampler = torch.utils.data.DistributedSampler[int](dataset, shuffle=False)  # it pads; each image_id counts once
with torch.no_grad():
    for images, targets in torch.utils.data.DataLoader(dataset, batch_size=8, sampler=sampler, collate_fn=collate):
        evaluator.update(model(images), targets)
result = evaluator.compute(gather=True)  # on every rank
if distributed.get_rank() == 0:
    print(f"mAP {result.map:.6f}")
distributed.destroy_process_group()
