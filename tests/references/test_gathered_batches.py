"""torchvision's way of evaluating, across processes."""

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import torch

from detmap import compat
from support import scenes
from support.batch_loop import assign, graded
from support.reference import coco_of

TRUTH, FOUND = scenes.natural(15, crowds=0.1)
IMAGES = [image["id"] for image in TRUTH["images"]][:11]  # an odd count, so that the sampler repeats one


def figures(evaluation):
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats


def on_rank(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    own = [IMAGES[place] for place in torch.utils.data.DistributedSampler(IMAGES, seed=1)]
    evaluation, parts = compat.COCOeval(coco_of(TRUTH, compat), iouType="bbox"), [None, None]
    torch.distributed.all_gather_object(parts, graded(evaluation, FOUND, [own[:4], own[4:]]))
    images, grids = zip(*parts, strict=True)
    np.save(folder / f"{rank}.npy", figures(assign(evaluation, np.concatenate(images), np.concatenate(grids, 2))))
    torch.distributed.destroy_process_group()


def test_two_gloo_ranks_get_the_figures_of_one_process(tmp_path):
    torch.multiprocessing.start_processes(on_rank, (tmp_path,), nprocs=2, start_method="fork")
    for module, evaluator in ((compat, compat.COCOeval), (pycocotools.coco, pycocotools.cocoeval.COCOeval)):
        truth = coco_of(TRUTH, module)
        evaluation = evaluator(truth, truth.loadRes([dict(row) for row in FOUND]), "bbox")
        evaluation.params.imgIds = IMAGES
        evaluation.evaluate()
        expected = figures(evaluation)
        assert 0 < expected[0] < 1
        for rank in range(2):
            np.testing.assert_array_equal(np.load(tmp_path / f"{rank}.npy"), expected)
