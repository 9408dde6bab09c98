"""`faster_coco_eval.core.faster_eval_api`: pycocotools' matching, with other options and another summary."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError
from detmap.compat import cocoeval
from detmap.compat.coco import CocoLike
from detmap.compat.faster_coco import Printer, logger
from detmap.compat.params import IouType
from detmap.compat.tokens import image_tokens, joined_outcomes, tokens_of, without_tokens
from detmap.data.ids import in_order
from detmap.metrics.accumulate import full_arrays

Ranges = Mapping[str, Sequence[float]]
Figures = list[tuple[str, float]]  # names may repeat, as caps may
_FREQUENCIES = ("r", "c", "f")


def _each_image_once(entries: Sequence[Any], rows: int, images: int) -> Sequence[Any]:
    """A distributed sampler repeats images to fill its last batch, and some clients drop only the repeated ids."""
    if len(entries) <= rows * images or len(entries) % rows:
        return entries
    grid = np.fromiter(entries, object, len(entries)).reshape(rows, -1)
    firsts: dict[Any, int] = {}
    for place, column in enumerate(grid.T):
        if (entry := next((entry for entry in column if entry is not None), None)) is not None:
            firsts.setdefault(entry["image_id"], place)
    blanks = np.full((rows, max(images - len(firsts), 0)), None)
    return np.hstack([grid[:, list(firsts.values())], blanks]).ravel().tolist()


class COCOeval_faster(cocoeval.COCOeval):
    def __init__(
        self,
        cocoGt: CocoLike | None = None,
        cocoDt: CocoLike | None = None,
        iouType: IouType = "segm",
        ranges: Ranges | None = None,
        print_function: Printer = logger.info,
        *,
        kpt_oks_sigmas: Sequence[float] | np.ndarray | None = None,
        lvis_style: bool = False,
        separate_eval: bool = False,
    ) -> None:
        super().__init__(cocoGt, cocoDt, iouType)
        self.print_function, self.separate_eval = print_function, separate_eval
        self.lvis_style = lvis_style and iouType != "keypoints"
        self.all_stats = np.empty(0)
        self._figures: Figures = []
        params = self.params
        if iouType == "keypoints":
            if kpt_oks_sigmas is not None:
                params.kpt_oks_sigmas = np.array(kpt_oks_sigmas)
            if cocoGt is not None:
                params.catIds = in_order(label for label, images in self.cocoGt.catToImgs.items() if images)
        elif ranges is not None:
            params.areaRng[1:], params.areaRngLbl[1:] = map(list, ranges.values()), ranges

    @property
    def _evalImgs_cpp(self) -> Any:
        if self._evaluated is None or "evalImgs" in vars(self):
            return self.evalImgs
        return tokens_of(self._evaluated.cells)

    @_evalImgs_cpp.setter
    def _evalImgs_cpp(self, entries: Any) -> None:
        self.evalImgs = entries

    def evaluate(self) -> None:
        """Without `separate_eval`, this accumulates too."""
        if self.lvis_style and not self.params.useCats:
            raise InputError(
                "lvis_style verifies each class by itself, so classes cannot be pooled. Leave useCats at 1."
            )
        if self.lvis_style and self._overrides_steps():
            raise InputError("lvis_style cannot be used by a subclass that overrides a step of evaluate().")
        self.params.federated = self.lvis_style
        super().evaluate()
        if not self.separate_eval:
            super().accumulate()

    def _from_entries(self, params: Any) -> tuple[np.ndarray, ...]:
        images, classes, by_class, protocol = done = cocoeval.selection(self._paramsEval)
        classes = classes if by_class else [-1]
        rows = len(classes) * len(protocol.sizes)
        tokens = image_tokens(self.evalImgs, rows) if cocoeval.selection(params) == done else []
        if tokens and len(tokens) == len(images) and (outcomes := joined_outcomes(tokens, classes, protocol)):
            return full_arrays(outcomes, np.arange(len(classes)), with_scores=True, undefined=-1)
        self.evalImgs = without_tokens(self.evalImgs, rows)
        if self.separate_eval:
            self.evalImgs = _each_image_once(self.evalImgs, rows, len(images))
        return super()._from_entries(params)

    def accumulate(self, p: cocoeval.Params | None = None) -> None:
        if self.separate_eval or p is not None or not self.eval:
            super().accumulate(p)

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()

    def _classes_of(self, frequency: str) -> list[int]:
        categories = self.cocoGt.loadCats(self.params.catIds)
        if any(category.get("frequency") not in _FREQUENCIES for category in categories):
            raise InputError('lvis_style needs a "frequency" of r, c or f in every category.', where="the ground truth")
        return [place for place, category in enumerate(categories) if category["frequency"] == frequency]

    def _printed(
        self, kind: str, iou: float | None = None, size: str = "all", cap: int | None = None, frequency: str = "all"
    ) -> float:
        cap = self.params.maxDets[-1] if cap is None else cap
        classes = slice(None) if frequency == "all" else self._classes_of(frequency)
        figure, heading = self._mean(kind, iou, size, cap, classes)
        self.print_function(f"{heading}{f'catIds={frequency:>3}' if self.lvis_style else ''}] = {figure:0.3f}")
        return figure

    def _overall(self, kind: str, names: Sequence[str]) -> Figures:
        ious = {"all": None, "50": 0.5, "75": 0.75}
        return [(f"A{kind[0]}_{name}", self._printed(kind, ious[name])) for name in names]

    def _by_size(self, kind: str) -> Figures:
        return [(f"A{kind[0]}_{size}", self._printed(kind, size=size)) for size in self.params.areaRngLbl[1:]]

    def _by_cap(self) -> Figures:
        caps = list(self.params.maxDets)
        recalls = [self._printed("Recall", cap=cap) for cap in caps]
        names = ["all", "second", "third", *caps[3:]] if self.lvis_style or caps == [1, 10, 100] else caps
        return [(f"AR_{name}", recall) for name, recall in zip(names, [*recalls, 0.0, 0.0], strict=False)]

    def summarize(self) -> None:
        """Unlike pycocotools', every figure but the recalls by cap uses the largest cap."""
        if not self.eval:
            raise InputError("Call accumulate() before summarize().")
        figures = self._overall("Precision", ("all", "50", "75")) + self._by_size("Precision")
        extras: Figures = []
        if self.params.iouType == "keypoints":
            figures += self._overall("Recall", ("all", "50", "75")) + self._by_size("Recall")
        else:
            groups = _FREQUENCIES if self.lvis_style else ()
            by_frequency = [(f"AP{group}", self._printed("Precision", frequency=group)) for group in groups]
            figures += self._by_cap() + self._by_size("Recall")
            extras = self._overall("Recall", ("50", "75")) + by_frequency
        self._figures = figures + extras
        self.stats, self.all_stats = (np.array([value for _, value in each]) for each in (figures, self._figures))

    @property
    def stats_as_dict(self) -> dict[str, float]:
        if not self._figures:
            raise InputError("Call summarize() before reading stats_as_dict.")
        return dict(self._figures)


class PrintingCOCOeval(COCOeval_faster):
    """What stands for pycocotools' class, so it prints its summary."""

    def __init__(self, *arguments: Any, print_function: Printer = print, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.print_function = print_function


COCOeval = PrintingCOCOeval
