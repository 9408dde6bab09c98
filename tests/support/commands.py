"""Run the command as a user would."""

import subprocess
import sys
from pathlib import Path

DETMAP = str(Path(sys.executable).with_name("detmap"))


def run(*arguments, program=(DETMAP,), **options):
    return subprocess.run(
        [*program, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=170, **options
    )


def run_python(*arguments, **options):
    return run(*arguments, program=[sys.executable], **options)
