import contextlib
import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import detmap
from detmap.cli import shared
from detmap.cli.eval import eval_command
from support.commands import DETMAP, run, run_python

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs pipes, terminals and signals")


@pytest.fixture
def sides(fixtures):
    return fixtures / "coco/truth.json", fixtures / "coco/predictions.json"


def test_json_is_the_results_dict_and_nothing_else(sides):
    finished = run(
        "eval", *sides, "--json", "--iou", "0.5", "--max-dets", "1,300", "--confusion", "--errors", "--ci", "--check"
    )
    expected = detmap.evaluate(
        *sides, iou=0.5, max_dets=[1, 300], confusion=True, errors=True, ci=True, check=True
    ).to_dict()
    assert (json.loads(finished.stdout), finished.stderr, finished.returncode) == (expected, "", 0)
    assert expected["stats"]["AP75"] is None and expected["check"]["largest_difference"] == 0


def test_check_shows_a_difference_if_there_is_one(sides):
    from detmap.metrics.crosscheck import against_pycocotools

    result = detmap.evaluate(*sides)
    result.precision[0, 0, 0, 0, 0] -= 0.25
    assert against_pycocotools(result.matches, result.precision, result.recall)["largest_difference"] == 0.25


def test_every_option_is_a_keyword_in_python():
    assert {option.name for option in eval_command.params} - {"as_json", "fail_under"} == set(
        inspect.signature(detmap.evaluate).parameters
    )


def test_bad_input_prints_its_message_alone(sides):
    finished = run("eval", sides[0], "missing\x1b.json")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr.startswith("missing\\x1b.json: No such file") and finished.stderr.count("\n") == 1


def test_plain_use_imports_nothing_heavy(sides):
    script = "import sys, detmap; early = 'numpy' in sys.modules; "
    script += "str(detmap.evaluate(*sys.argv[1:])); print(early, *sys.modules)"
    loaded = run_python("-c", script, *sides).stdout.split()
    heavy = {"matplotlib", "pandas", "torch", "jinja2", "PIL"} | (
        {"numba", "yaml"} if "ahead" in run("--version").stdout else set()
    )
    assert loaded[0] == "False" and not heavy & set(loaded)


def test_a_terminal_without_unicode_still_gets_its_table(sides, tmp_path):
    (tmp_path / "gt.json").write_text(sides[0].read_text().replace("disc", "猫"), encoding="utf-8")
    assert (
        "\\u732b" in run("eval", tmp_path / "gt.json", sides[1], env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout
    )


@posix_only
def test_a_pipe_as_input(sides):
    assert run("eval", sides[0], "/dev/stdin", input=sides[1].read_text()).stdout == run("eval", *sides).stdout != ""


@posix_only
def test_a_closed_output_pipe_is_quiet(sides):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([DETMAP, "eval", *sides], stdout=writer, stderr=subprocess.PIPE, timeout=170).stderr == b""
    os.close(writer)


@posix_only
@pytest.mark.parametrize(("redirection", "words"), [(">&-", "is closed"), (">/dev/full", "No space")])
def test_an_output_that_cannot_be_written_gives_a_message(redirection, words, sides):
    finished = run("-c", f'"$@" {redirection}', "sh", DETMAP, "eval", *sides, program=["sh"])
    assert finished.returncode == 2 and words in finished.stderr and "Traceback" not in finished.stderr


@posix_only
def test_ctrl_c_stops_without_a_traceback(sides, tmp_path):
    os.mkfifo(tmp_path / "slow.json")
    command = [DETMAP, "eval", sides[0], tmp_path / "slow.json"]
    with (
        subprocess.Popen(
            command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as child,
        open(tmp_path / "slow.json", "w"),
    ):
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[1].strip() == b"Aborted!"


@posix_only
def test_progress_shows_on_a_terminal_only(fixtures):
    script = "from detmap.cli import main, shared; shared.PATIENCE = -1; main()"
    arguments = ["-c", script, "eval", fixtures / "yolo/data.yaml", fixtures / "yolo/run"]
    assert shared.PATIENCE > 0 and run_python(*arguments).stderr == ""
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, *arguments], stderr=terminal, stdout=subprocess.DEVNULL, check=True, timeout=170)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while block := os.read(screen, 4096):
            shown += block
    assert b"Reading image sizes" in shown and b"100%" in shown


@posix_only
def test_jit_works_with_no_home_and_nowhere_to_cache(tmp_path):
    shutil.copytree(
        Path(detmap.__file__).parent, tmp_path / "detmap", ignore=shutil.ignore_patterns("__pycache__", "*.so")
    )
    for package in (tmp_path / "detmap/kernels").rglob("__init__.py"):
        package.with_name("__pycache__").write_text("")  # a file in the folder's place stops root too
    environment = {"HOME": "/dev/null", "PATH": ""}
    finished = run_python(
        "-c", "import detmap; print(detmap.box_iou([0, 0, 2, 2], [0, 0, 2, 1]))", cwd=tmp_path, env=environment
    )
    assert (finished.stdout, finished.stderr) == ("[[0.5]]\n", "")
