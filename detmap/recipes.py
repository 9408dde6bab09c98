"""detmap's figures in each epoch of another library's training loop."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, cast

from detmap.base.errors import InputError, shown
from detmap.base.extras import require
from detmap.protocols.rules import Protocol
from detmap.stream.evaluator import Evaluator, several_ranks

_TASKS = ("detect", "segment", "pose", "obb")


def ultralytics_callback(protocol: str | Protocol = "coco", prefix: str = "detmap/") -> Callable[[object], None]:
    """For `model.add_callback("on_val_start", ...)`. It adds `Result.flat()` to each validation's metrics.

    Rotated boxes are scored for an OBB model, and boxes for any other.
    """
    scale_boxes = require("ultralytics.utils.ops", "references").scale_boxes

    def on_val_start(validator: Any) -> None:
        if (task := validator.args.task) not in _TASKS:
            raise InputError(f"The task is {shown(task)}, but detmap scores {', '.join(_TASKS)}.")
        shape: dict[str, Any] = {}
        if task == "obb":
            shape = {"geometry": "rotated", "angles": "radians-cw", "truth_angles": "radians-cw"}
        # An early epoch may look like a mistake in the input, which must not end the run.
        evaluator = Evaluator(protocol=protocol, class_names=validator.data["names"], as_given=True, **shape)
        plain, figures = type(validator), dict[str, float]()

        def process_image(found: Mapping[str, Any], truth: Mapping[str, Any]) -> Any:
            def entry(side: Mapping[str, Any]) -> dict[str, Any]:
                frame = truth["ori_shape"], truth["ratio_pad"]
                boxes = side["bboxes"].float().clone()
                if len(boxes):
                    boxes[:, :4] = scale_boxes(truth["imgsz"], boxes[:, :4], *frame, xywh=task == "obb")
                return {"boxes": boxes, "labels": side["cls"], "scores": side.get("conf")}

            evaluator.update([entry(found)], [entry(truth)], [truth["im_file"]])
            return plain._process_batch(validator, found, truth)

        def gather_stats() -> None:
            plain.gather_stats(validator)
            figures.update(evaluator.compute(gather=validator.training).flat(prefix))

        # No callback is handed the predictions, so the validator's own steps pass them on.
        validator._process_batch, validator.gather_stats = process_image, gather_stats
        validator.get_stats = lambda: plain.get_stats(validator) | figures

    return on_val_start


def trainer_metrics(
    trainer: object, image_processor: object, protocol: str | Protocol = "coco"
) -> Callable[[object], dict[str, float]]:
    """A `compute_metrics` for this Hugging Face `Trainer`, whose model is of the DETR family.

    It also sets the trainer to hand over each batch whole.
    """
    torch = require("torch", "torchmetrics")
    host, processor = cast(Any, trainer), cast(Any, image_processor)
    gather = host.accelerator.gather_for_metrics

    def gather_tensors(data: object, **options: object) -> object:
        """Gathering cuts every tensor of the last batch to its number of images, and so would drop objects."""
        return data if isinstance(data, list | tuple) else gather(data, **options)

    host.gather_function = host.accelerator.gather_for_metrics = gather_tensors
    host.args.eval_do_concat_batches = False

    def compute_metrics(evaluation: Any) -> dict[str, float]:
        names = host.model.config.id2label
        evaluator = Evaluator(target_box_format="cxcywhn", protocol=protocol, class_names=names, as_given=True)
        for outputs, targets in zip(evaluation.predictions, evaluation.label_ids, strict=True):
            # The Trainer drops the outputs' names. The dict of losses comes first.
            logits, boxes = [torch.as_tensor(part) for part in outputs if not isinstance(part, Mapping)][:2]
            sizes = [tuple(target["orig_size"].tolist()) for target in targets]
            found = processor.post_process_object_detection(
                SimpleNamespace(logits=logits, pred_boxes=boxes), threshold=0.0, target_sizes=sizes
            )
            evaluator.update(
                found, targets if several_ranks() else [{**target, "image_id": None} for target in targets]
            )
        return evaluator.compute(gather=True).flat()

    return compute_metrics
