"""The options of `evaluate` that change no headline figure."""

from typing import NamedTuple

from detmap.base.errors import InputError
from detmap.base.hints import ClassConfidences
from detmap.results.confidences import share, stated_conf


class Display(NamedTuple):
    """What is printed beside the headline figures. The names are `evaluate`'s."""

    conf: float | ClassConfidences | str | None = None  # as text, it asks for the best of each class
    confusion: bool = False
    errors: bool = False
    ci: bool = False
    check: bool = False
    at_precision: float | None = None
    at_recall: float | None = None

    def checked(self) -> "Display":
        given = [name for name in ("conf", "at_precision", "at_recall") if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError("A confidence, a target precision and a target recall each set the threshold. Give one.")
        return self._replace(
            conf=stated_conf(self.conf),
            at_precision=None if self.at_precision is None else share(self.at_precision, "precision"),
            at_recall=None if self.at_recall is None else share(self.at_recall, "recall"),
        )

    @property
    def one_conf(self) -> float | None:
        """The confidence, if it is fixed and the same for all classes."""
        return self.conf if isinstance(self.conf, int | float) else None

    def threshold_only(self) -> "Display":
        return Display(self.conf, at_precision=self.at_precision, at_recall=self.at_recall)

    def choice(self) -> dict[str, str | float]:
        for name, target in (("precision", self.at_precision), ("recall", self.at_recall)):
            if target is not None:
                return {"chosen_by": name, "target": target}
        if isinstance(self.conf, str):
            return {"chosen_by": "best F1 per class"}
        return {"chosen_by": "best F1" if self.conf is None else "conf"}
