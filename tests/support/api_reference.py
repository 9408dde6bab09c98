"""Write docs/api.md from the docstrings. From tests/: python -m support.api_reference"""

import functools
import inspect
import re
from pathlib import Path

import detmap
import detmap.compat
import detmap.leaderboard
import detmap.report

PAGE = Path(__file__).parents[2] / "docs/api.md"
INTRODUCTION = """# API reference

This page is generated from the docstrings, which `help()` shows with the types. [pycocotools](pycocotools.md) has the
drop-in classes, [Reports](reports.md) the plots, and [Validation loops](validation-loops.md) the recipes.
"""
IN_MODULES = ["compat.install", "leaderboard.score", "leaderboard.validate", "report.write_report"]


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in parameters if one.name not in ("self", "cls")]
    return name + str(inspect.Signature(plain))


def text(value):
    """With Google's sections as Markdown lists, and without examples."""
    lines = re.sub(r"\n {5,}", " ", (inspect.getdoc(value) or "").partition("\n>>>")[0]).strip()
    lines = re.sub(r"(?m)^    ([\w, *]+?): ", r"- `\1`: ", lines)
    return re.sub(r"(?m)^(Args|Attributes|Returns|Raises):$", r"**\1**\n", lines)


def members(kind):
    for name, member in (pair for base in kind.__mro__[:-1] for pair in vars(base).items()):
        is_call = inspect.isfunction(member)
        is_shown = is_call or isinstance(member, property | functools.cached_property)
        if is_shown and member.__doc__ and not name.startswith("_"):
            summary = " ".join(text(member).partition("\n\n**")[0].split())
            yield f"- `{signature(name, member) if is_call else name}`: {summary}"


def entry(path):
    value = functools.reduce(getattr, path.split("."), detmap)
    is_built_by_users = path not in ("Result", "InputError")
    parts = [f"## {path}", *[f"`{signature(f'detmap.{path}', value)}`"] * is_built_by_users, text(value)]
    if path in ("Result", "Evaluator"):
        parts += ["**Members**", "\n".join(members(value))]
    return "\n\n".join(parts) + "\n"


def page():
    names = sorted(detmap.__all__, key=lambda name: (name[0].isupper(), name != "evaluate", name))
    return "\n".join([INTRODUCTION, *map(entry, [*names, *IN_MODULES])])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
