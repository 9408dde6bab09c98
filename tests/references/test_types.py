"""What a type checker says of users' scripts."""

import re
from pathlib import Path

from support.commands import run_python
from support.writers import put

ROOT = Path(__file__).parents[2]
WRONG = """import detmap
detmap.evalute("a.json", "b.json")
detmap.evaluate("a.json", "b.json", box_format="xyxx")
detmap.evaluate("a.json", "b.json", protocol=3)
detmap.rank("a.json", ["b.json"], box_format="xyxx")
detmap.Evaluator("xyxx")
"""


def mypy(*paths):
    options = ["--ignore-missing-imports", "--check-untyped-defs", "--follow-imports=silent", "--allow-redefinition"]
    return run_python("-m", "mypy", *options, "--allow-untyped-defs", *paths, cwd=ROOT).stdout


def test_slips_are_rejected(tmp_path):
    said = mypy(put(tmp_path / "wrong.py", WRONG))
    assert re.findall(r"wrong\.py:(\d): error", said) == ["2", "3", "4", "5", "6"], said


def test_the_examples_are_accepted(tmp_path):
    scripts = [
        put(tmp_path / f"page_{number}.py", "\n".join(lines))
        for number, page in enumerate(sorted((ROOT / "docs").glob("*.md")))
        if (lines := re.findall(r"^(?:>>>|\.\.\.) (.*)", page.read_text(encoding="utf-8"), re.MULTILINE))
    ]
    said = mypy(*scripts, *(ROOT / "examples").glob("*.py"))
    assert said.startswith("Success"), said
