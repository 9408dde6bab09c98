import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import detmap
from detmap.kernels.columns import convert_boxes
from support.commands import run, run_python

TESTS = Path(__file__).parent


def test_the_kernels_pass_under_jit_with_bounds_checks():
    environment = os.environ | {"DETMAP_JIT": "1", "NUMBA_BOUNDSCHECK": "1"}
    assert "kernels: JIT" in run("--version", env=environment).stdout
    files = [
        TESTS / f"test_{name}.py"
        for name in (
            "pycocotools_parity",
            "scanners",
            "dict_lists",
            "ordering",
            "protocols",
            "operating_points",
            "error_analysis",
            "intervals",
            "masks",
            "keypoints",
            "rotated",
        )
    ]
    finished = run_python("-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", "not serial", *files, env=environment)
    assert finished.returncode == 0 and "skipped" not in finished.stdout, finished.stdout[-3000:]


@pytest.mark.parametrize(
    ("folder", "options", "expected"),
    [
        ("coco", ["box"], 0.5159866168845646),  # pycocotools' figure
        ("masks", ["mask"], (1.0 + 0.7) / 2),  # IoU 39/41 and 36/44
        ("masks", ["boundary"], (0.5 + 0.0) / 2),  # the bands' IoU is 370/518 and 216/672
        ("poses", ["keypoints", "--sigmas", "0.1,0.1,0.1"], 0.8),  # OKS (2 + exp(-1/2)) / 3
        ("rotated", ["rotated"], (0.7 + 0.5) / 2),  # IoU 55/65 and 1/sqrt(2)
    ],
)
def test_the_command_scores_each_geometry(folder, options, expected, fixtures):
    finished = run("eval", "truth.json", "predictions.json", "--json", "--geometry", *options, cwd=fixtures / folder)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout)["map"] == pytest.approx(expected, abs=1e-12)


def test_boxes_under_jit_compile_no_kernel_of_another_geometry(fixtures):
    code = """
import detmap
from detmap.kernels.compiling.runtime import KERNELS
print(detmap.evaluate("truth.json", "predictions.json").map)
print(*{kernel.function.__module__ for kernel in KERNELS.values() if "_machine_code" in vars(kernel)})
"""
    finished = run_python("-c", code, cwd=fixtures / "coco", env=os.environ | {"DETMAP_JIT": "1"})
    assert finished.returncode == 0, finished.stderr
    figure, *modules = finished.stdout.split()
    compiled = {part for module in modules for part in module.split(".")}
    assert float(figure) == 0.5159866168845646 and "assignment" in compiled
    assert not compiled & {"masks", "json_shapes", "poses", "quadrilaterals", "gaussians", "pairing"}


def test_edited_sources_are_not_run_from_the_stale_build(tmp_path):
    shutil.copytree(Path(detmap.__file__).parent, tmp_path / "detmap", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "detmap/kernels/overlap/box_overlap.py").open("a") as source:
        source.write("# edited\n")
    assert "kernels: JIT" in run_python("-m", "detmap", "--version", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "boxes",
    [
        np.zeros((2, 4), np.float32),
        np.zeros((2, 8))[:, ::2],
        np.zeros((2, 4), ">f8"),
        np.zeros(8),
        [[0.0] * 4],
        np.zeros(65, np.uint8)[1:].view(float).reshape(2, 4),
    ],
    ids=["float32", "strided", "byte-swapped", "flat", "list", "unaligned"],
)
def test_a_kernel_refuses_an_array_that_it_would_misread(boxes):
    with pytest.raises(TypeError, match="Kernel argument boxes"):
        convert_boxes(boxes, 0, np.zeros((2, 4)))
