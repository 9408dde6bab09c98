"""Imports run one way, also those inside functions."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each part may import only itself and the parts in the rows above.
LAYERS = [
    {"kernels", "errors", "memory", "extras", "progress"},
    {"threads", "tables", "protocols"},
    {"data", "result_tables"},
    {"formats", "joining", "matching"},
    {"metrics", "output"},
    {"result"},
    {"comparison", "crosscheck", "standings", "stream", "compat"},
    {"plots", "torchmetrics"},
    {"report"},
    {"evaluation"},
    {"explanation", "ranking", "leaderboard"},
    {"cli"},
    {"__main__"},
]


def imports():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "detmap").rglob("*.py")
    }
    del paths["detmap"]  # it names the public objects and imports none
    graph = {}
    for module, path in paths.items():
        statements = [
            node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, ast.ImportFrom)
        ]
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
