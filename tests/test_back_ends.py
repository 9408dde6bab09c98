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
