"""Imports run one way, also those inside functions."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = sorted((ROOT / "detmap").rglob("*.py"))
# Each part may import only itself and the parts in the rows above.
LAYERS = [
    {"base", "kernels"},
    {"protocols", "data"},
    {"geometry"},
    {"formats", "joining", "matching"},
    {"metrics"},
    {"diagnosis"},
    {"results"},
    {"plots"},
    {"report"},
    {"api"},
    {"stream", "compat", "leaderboard"},
    {"torchmetrics", "recipes", "cli"},
    {"__main__"},
]


def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def imports():
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in SOURCES}
    del paths["detmap"]  # it names the public objects and imports none
    graph = {}
    for module, path in paths.items():
        statements = [node for node in ast.walk(parsed(path)) if isinstance(node, ast.ImportFrom)]
        names = [(f"{node.module}.{alias.name}", node.module) for node in statements for alias in node.names]
        graph[module] = {whole if whole in paths else parent for whole, parent in names} & paths.keys()
    return graph


def test_no_part_imports_one_beside_or_below_it():
    depth = {part: row for row, parts in enumerate(LAYERS) for part in parts}
    pairs = {
        (module.split(".")[1], target.split(".")[1]) for module, targets in imports().items() for target in targets
    }
    assert len(pairs) > 50
    assert [(part, target) for part, target in pairs if part != target and depth[target] >= depth[part]] == []


def test_no_modules_import_each_other():
    graph = imports()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_the_pipeline_is_assembled_once():
    sources = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in SOURCES}
    assert [name for name, text in sources.items() if "= assemble(" in text] == ["detmap/api/pipeline.py"]


def test_no_two_modules_or_classes_share_a_name():
    modules = [path.stem for path in SOURCES if not path.stem.startswith("__") and path.parent.name != "compat"]
    classes = [node.name for path in SOURCES for node in parsed(path).body if isinstance(node, ast.ClassDef)]
    assert [name for names in (modules, classes) for name, count in Counter(names).items() if count > 1] == []


def test_only_the_command_spells_an_option_with_dashes():
    texts = [
        (path.name, node.value)
        for path in SOURCES
        if "cli" not in path.parts and path.stem != "codabench"
        for node in ast.walk(parsed(path))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert [entry for entry in texts if re.search(r"(?<!save-txt )--(?!save-txt)[a-z]", entry[1])] == []
