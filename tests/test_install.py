"""`install()` changes how a process imports, so each case has a process of its own."""

import pytest

from support.commands import run_python

WORKERS = """
import multiprocessing, sys

def look(truth):
    import lvis
    from pycocotools import mask
    return mask.area.__module__, lvis.LVIS.__module__, len(truth.anns)

if __name__ == "__main__":
    import detmap.compat
    detmap.compat.install()
    from pycocotools.coco import COCO
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(*pool.apply(look, [COCO(sys.argv[2])]))
"""
PROGRAM = """
import sys, neighbour
from pycocotools.cocoeval import COCOeval
print(__name__, COCOeval.__module__, sys.argv[1:])
sys.exit(3)
"""


def printed(*arguments, **options):
    done = run_python(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_every_name_imports_and_has_a_version_without_the_real_packages():
    code = """
import importlib.metadata, importlib.util, sys, detmap.compat
from detmap.compat.installing import HOMES
detmap.compat.install()
assert not set(HOMES) & set(sys.modules)
import pycocotools
detmap.compat.install()
assert pycocotools.coco.COCO is detmap.compat.COCO and not hasattr(pycocotools, "_mask")
for name in HOMES:
    assert importlib.util.find_spec(name)
    assert name.endswith("pytorch") or "detmap" in importlib.import_module(name).__file__  # that one needs torch
sys.path[:] = [entry for entry in sys.path if not entry.endswith("site-packages")]
print(*map(importlib.metadata.version, ["pycocotools", "faster-coco-eval", "lvis"]))
"""
    assert printed("-c", code) == "2.0.11 1.8.1 0.5.3"


def test_too_late_is_refused():
    done = run_python("-c", "import pycocotools.coco, detmap.compat; detmap.compat.install()")
    assert "InputError: pycocotools is already imported" in done.stderr


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers(method, tmp_path, fixtures):
    (script := tmp_path / "train.py").write_text(WORKERS)
    assert printed(script, method, fixtures / "coco/truth.json") == "detmap.compat.mask detmap.compat.lvis 51"


def test_a_child_that_installs_again():
    child = "from pycocotools.coco import COCO; import detmap.compat as ours; ours.install(); print(COCO is ours.COCO)"
    parent = (
        f"import subprocess, sys, detmap.compat as c; c.install(); subprocess.run([sys.executable, '-c', {child!r}])"
    )
    assert printed("-c", parent) == "True"


def test_a_dataset_that_pycocotools_pickled(tmp_path, fixtures):
    save = f"pickle.dump(pycocotools.coco.COCO({str(fixtures / 'coco/truth.json')!r}), open('cache', 'wb'))"
    printed("-c", f"import pickle, pycocotools.coco; {save}", cwd=tmp_path)
    load = (
        "truth = pickle.load(open('cache', 'rb')); print(type(truth) is c.COCO, truth.getImgIds() == list(truth.imgs))"
    )
    assert printed("-c", f"import pickle, detmap.compat as c; c.install(); {load}", cwd=tmp_path) == "True True"


@pytest.mark.parametrize(("folder", "program"), [(".", ["tools/train.py"]), ("tools", ["-m", "train"])])
def test_a_program_runs_as_under_python(folder, program, tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/train.py").write_text(PROGRAM)
    (tmp_path / "tools/neighbour.py").touch()
    done = run_python("-m", "detmap.compat", *program, "--help", "-m", "--", "x", cwd=tmp_path / folder)
    assert (done.returncode, done.stdout) == (3, "__main__ detmap.compat.cocoeval ['--help', '-m', '--', 'x']\n")


def test_a_missing_script():
    assert "There is no file trian.py" in run_python("-m", "detmap.compat", "trian.py").stderr
