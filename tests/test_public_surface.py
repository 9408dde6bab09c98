"""The types and names that users meet."""

import inspect
import pickle
import typing

import pytest

import detmap
from detmap import InputError, compat, leaderboard, plots, report
from detmap.base.messages import Remedy, as_argument, spelled
from support.commands import run_python
from support.scenes import dataset, results


def public_functions():
    things = [
        getattr(module, name) for module in (detmap, compat, leaderboard, plots, report) for name in module.__all__
    ]
    for thing in things:
        members = vars(thing).items() if inspect.isclass(thing) else [(thing.__name__, thing)]
        for name, member in members:
            if inspect.isfunction(member) and (not name.startswith("_") or name == "__init__"):
                yield member


def test_no_public_parameter_is_any():
    parameters = [
        (function.__qualname__, name, parameter.annotation)
        for function in public_functions()
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    assert len(parameters) > 140
    assert [entry for entry in parameters if entry[2] in (typing.Any, "Any", inspect.Parameter.empty)] == []
    assert [entry for entry in parameters if entry[1].startswith("_")] == []


def test_the_documented_modules_load_on_use():
    script = "import detmap as d; d.plots.pr_curves, d.report.write_report, d.leaderboard.score, d.compat.COCO"
    assert run_python("-c", script).returncode == 0


def test_an_error_is_data_and_names_its_remedy_in_the_callers_words():
    with pytest.raises(InputError) as caught:
        detmap.evaluate(dataset([(1, 1, (0, 0, 9, 9))]), results([(1, 0, (0, 0, 9, 9), 1)]))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.where, error.remedies) == ("the predictions, record 1", (Remedy("class_map", "+1"),))
    assert error.cause.startswith("the class 0") and str(error).endswith("Pass class_map='+1'.")
    with spelled(as_argument):
        assert str(error).endswith("Pass --class-map=+1.")


def test_a_misspelt_option_is_no_silent_one():
    with pytest.raises(TypeError, match="max_det"):
        detmap.rank(dataset([]), [], max_det=5)
