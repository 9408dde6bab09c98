"""`python -m detmap.compat`: run a script or a module as Python would, after `install()`."""

import runpy
import sys
from pathlib import Path

from detmap.compat.installing import install

_USAGE = """Usage: python -m detmap.compat (SCRIPT | -m MODULE) [ARGUMENTS]...

Run a program with detmap in place of pycocotools, faster_coco_eval and lvis."""


def main() -> None:
    # The arguments are the program's, so no parser may touch them.
    match sys.argv[1:]:
        case ["-m", module, *arguments]:
            sys.argv[:] = [module, *arguments]
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if Path(script).is_file():
            sys.argv[:] = [script, *arguments]
            if not sys.flags.safe_path:
                sys.path[0] = str(Path(script).resolve().parent)
            install()
            runpy.run_path(script, run_name="__main__")
        case [script, *_] if not script.startswith("-"):
            sys.exit(f"There is no file {script}.\n{_USAGE}")
        case _:
            sys.exit(_USAGE)


if __name__ == "__main__":
    main()
