"""The examples in the docs and in docstrings are run. `...` in an output stands for any text."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import api_reference
from support.commands import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:pycon|console)")], ids=lambda page: page.name
)
def test_a_pages_examples(page, fixtures, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixtures, tmp_path / "fixtures").parent)
    session = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed == 0
    for command, expected in re.findall(
        r"^\$ detmap (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE
    ):
        finished = run(*shlex.split(command))
        printed = finished.stdout if expected == "...\n" or not finished.stderr else finished.stderr
        assert printed and doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), finished


def test_the_files_that_a_page_shows():
    text = "".join(block + "$ " for page in PAGES for block in blocks(page, "console"))
    shown = re.findall(r"\$ cat (.*)\n((?:(?!\$ ).*\n)*)", text)
    assert shown and shown == [(path, (ROOT / path).read_text(encoding="utf-8")) for path, _ in shown]


@pytest.mark.parametrize("module", ["geometry.boxes", "metrics.classifier", "stream.evaluator"])
def test_docstring_examples(module):
    outcome = doctest.testmod(importlib.import_module(f"detmap.{module}"))
    assert outcome.attempted and not outcome.failed


def test_links_lead_somewhere():
    links = [
        (page, target) for page in PAGES for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for link in links if not (link[0].parent / link[1]).exists()] == []


def test_the_api_reference_is_up_to_date():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.page()
