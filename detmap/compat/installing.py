"""Answer to the import names of other evaluators."""

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from detmap.base.errors import InputError

# Each name that clients import, and the module of detmap.compat with its contents. None only holds other modules.
HOMES: dict[str, str | None] = {
    "pycocotools": None,
    "pycocotools.coco": "coco",
    "pycocotools.cocoeval": "cocoeval",
    "pycocotools.mask": "mask",
    "faster_coco_eval": "faster_coco_eval",
    "faster_coco_eval.core": "faster_coco_eval",
    "faster_coco_eval.core.coco": "faster_coco",
    "faster_coco_eval.core.faster_eval_api": "faster_eval_api",
    "faster_coco_eval.core.mask": "mask",
    "faster_coco_eval.utils": None,
    "faster_coco_eval.utils.pytorch": "faster_pytorch",
    "lvis": "lvis",
    "lvis.eval": "lvis",
    "lvis.lvis": "lvis",
    "lvis.results": "lvis",
}
# It has each package's metadata, for version checks, and a placeholder, for child processes.
_IMPORT_PATH = str(Path(__file__).with_name("import_path"))


class AliasFinder(MetaPathFinder, Loader):
    """Each alias is a package of its own, so that importing it changes nothing in its home."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=__file__, is_package=True) if name in HOMES else None

    def exec_module(self, module: ModuleType) -> None:
        def submodule(name: str) -> ModuleType:
            if (whole := f"{module.__name__}.{name}") not in HOMES:
                raise AttributeError(f"detmap's {module.__name__} has no attribute {name!r}")
            return importlib.import_module(whole)

        home = HOMES[module.__name__]
        contents = vars(importlib.import_module(f"detmap.compat.{home}")) if home else {}
        for name, value in {"__file__": __file__, "__getattr__": submodule, **contents}.items():
            if f"{module.__name__}.{name}" not in HOMES:
                vars(module).setdefault(name, value)


_FINDER = AliasFinder()


def _put_first(entries: list, entry: object) -> None:
    entries[:] = [entry, *(other for other in entries if other != entry)]


def install() -> None:
    """Make `pycocotools`, `faster_coco_eval` and `lvis` import as detmap's, here and in processes started from here."""
    for name in HOMES:
        if (module := sys.modules.get(name)) and getattr(module, "__loader__", None) is not _FINDER:
            raise InputError(
                f"{name} is already imported, and code that holds it would go on using it. "
                "Call detmap.compat.install() before the other imports, or run: python -m detmap.compat SCRIPT"
            )
    _put_first(sys.meta_path, _FINDER)
    _put_first(sys.path, _IMPORT_PATH)
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    _put_first(inherited, _IMPORT_PATH)
    os.environ["PYTHONPATH"] = os.pathsep.join(inherited)


def replace_placeholder(name: str) -> None:
    del sys.modules[name]
    _put_first(sys.meta_path, _FINDER)
    importlib.import_module(name)
