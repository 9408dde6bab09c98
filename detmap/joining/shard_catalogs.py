"""The images and classes of shards that were read apart, as those of one dataset."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.base.messages import Remedy
from detmap.data.ids import Catalog, in_order


class ShardIds(NamedTuple):
    name: str
    images: tuple[Id, ...]
    classes: Catalog
    meanings: Mapping[Id, Id]  # the class that each predicted one was read as
    unlisted: tuple[Id, ...]  # predicted, and not in this shard's list of classes


class Agreement:
    """Takes shards one by one, so that a conflict is refused as soon as it shows."""

    def __init__(self) -> None:
        self._owners: dict[Id, str] = {}
        self._names: dict[Id, str | None] = {}
        self._said: dict[Hashable, tuple[Id, str]] = {}
        self._unlisted: dict[Id, str] = {}
        self._listed: set[Id] = set()

    def add(self, shard: ShardIds) -> None:
        if shared := self._owners.keys() & shard.images:
            image = in_order(shared)[0]
            raise InputError(
                f"The image {shown(image)} is in both {self._owners[image]} and {shard.name}. Give each image one "
                "shard and an id of its own. If only the predictions are in shards, pass them to evaluate as a list."
            )
        self._owners |= dict.fromkeys(shard.images, shard.name)
        uses = Counter(shard.classes.names)
        for class_id, name in zip(shard.classes.ids, shard.classes.names, strict=True):
            self._names[class_id] = name or self._names.get(class_id)
            self._agree("The class {} is written as", str(class_id), class_id, shard.name)
            if name is not None:
                self._agree("The class {} is named", class_id, name, shard.name)
                if uses[name] == 1:
                    self._agree("The class {} has the id", name, class_id, shard.name)
        for predicted, meant in shard.meanings.items():
            remedy = Remedy("class_map", None, "to say what the predicted classes mean")
            self._agree("The predicted class {} is read as", predicted, meant, shard.name, remedy)
        self._unlisted = dict.fromkeys(shard.unlisted, shard.name) | self._unlisted
        self._listed |= {*shard.classes.ids} - {*shard.unlisted}

    def _agree(self, claim: str, subject: Id, value: Id, shard: str, *remedies: Remedy) -> None:
        first, source = self._said.setdefault((claim, subject), (value, shard))
        if first != value:
            raise InputError(
                f"{claim.format(shown(subject))} {shown(first)} in {source}, but {shown(value)} in {shard}. "
                "Give every shard the same numbering.",
                *remedies,
            )

    def images(self) -> Catalog:
        return Catalog(in_order(self._owners))

    def classes(self) -> Catalog:
        if strangers := in_order(self._unlisted.keys() - self._listed):
            raise InputError(
                f"the class {shown(strangers[0])} is predicted, but no shard's ground truth lists it.",
                Remedy("class_map", None, "with pairs such as predicted=labelled"),
                Remedy("classes", None, "to score only some"),
                where=self._unlisted[strangers[0]],
            )
        return Catalog(ids := in_order(self._names), list(map(self._names.get, ids)))


def check_all_found(wanted: Iterable[Id], found: Counter[Id], noun: str) -> None:
    """Of the images or classes that a caller chose."""
    for value in wanted:
        if not found[value]:
            raise InputError(f"The chosen {noun} {shown(value)} is in no shard.")
        if noun == "image" and found[value] > 1:
            raise InputError(f"The chosen image {shown(value)} fits images of several shards. Give whole file names.")
