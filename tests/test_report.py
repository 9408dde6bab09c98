import base64
import html
import re
import warnings
from xml.etree import ElementTree

import matplotlib.pyplot as pyplot
import pytest

import detmap
from detmap import InputError, plots
from detmap.report import write_report
from support import scenes, writers

NAMES = ["<script>alert(1)</script>", r"$\bad{$ [bold]", "_猫 Ω", "a\x1b[0m&b"]
PLOTS = [
    plots.pr_curves,
    plots.f1_curve,
    plots.ap_by_iou,
    plots.per_class_ap,
    plots.confusion_matrix,
    plots.error_breakdown,
    plots.reliability,
]


@pytest.fixture(scope="module")
def result():
    truth, found = scenes.natural(17)
    for entry, name in zip(truth["categories"], NAMES, strict=True):
        entry["name"] = name
    return detmap.evaluate(truth, found)


@pytest.mark.parametrize("plot", PLOTS, ids=lambda plot: plot.__name__)
def test_a_plot_takes_and_returns_axes(plot, result):
    figure, ax = pyplot.subplots()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # this machine may have no font for the script
        assert plot(result, ax=ax) is ax and ax.has_data()
        figure.canvas.draw()
    pyplot.close(figure)


def test_plots_show_the_results_numbers(result):
    assert plots.ap_by_iou(result).lines[0].get_ydata()[[0, 5]] == pytest.approx([result.map50, result.map75])
    assert [bar.get_width() for bar in plots.per_class_ap(result).patches] == sorted(
        (row.ap for row in result.per_class.values()), reverse=True
    )
    for most in (2, 10):
        assert (
            sum(int(text.get_text()) for text in plots.confusion_matrix(result, most=most).texts)
            == result.point.confusion.sum()
        )
    pyplot.close("all")


def test_names_stay_text_in_the_terminal_a_notebook_and_the_page(result, tmp_path):
    write_report(result, tmp_path / "r.html", title="<b>")
    page, typed = (tmp_path / "r.html").read_text(encoding="utf-8"), [*NAMES[:3], r"a\x1b[0m&b"]
    assert all(name in str(result) for name in typed)
    for markup in (page, result._repr_html_()):
        assert (
            "<script>alert" not in markup
            and "<b>" not in markup
            and all(name in html.unescape(markup) for name in typed)
        )
    drawings = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    assert len(drawings) == len(PLOTS) and set(typed) <= {text for drawing in drawings for text in drawing.itertext()}
    assert not re.search(r"https?:|//", re.sub(r'base64,[^"]+|// undefined', "", page))


@pytest.mark.parametrize(
    ("objects", "rows"),
    [([], []), ([(1, 1, (0, 0, 9, 9))], []), ([], [(1, 1, (0, 0, 9, 9), -7)])],
    ids=["nothing", "no detections", "no objects"],
)
def test_a_report_of_next_to_nothing(objects, rows, tmp_path):
    detmap.evaluate(scenes.dataset(objects), scenes.results(rows), report=tmp_path / "r.html")
    assert "mAP@.5:.95" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_pictures_are_embedded_but_never_from_outside_the_dataset(tmp_path):
    truth = scenes.dataset([(1, 1, (0, 0, 9, 9)), (2, 1, (0, 0, 9, 9))], images=(1, 2))
    truth["images"][1]["file_name"] = "../private.png"
    for path in ("data/images/im.1.jpg", "private.png"):
        writers.put_image(tmp_path / path)
    detmap.evaluate(writers.coco_truth(tmp_path / "data", truth), [], report=tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("data:image/jpeg") == 1


@pytest.mark.parametrize("name", ["../../private.png", "{}/private.png"], ids=["climbing", "absolute"])
def test_a_cvat_image_name_cannot_lead_out_of_the_dataset(name, tmp_path):
    box = '<box label="cat" xtl="0" ytl="0" xbr="9" ybr="9"/>'
    images = "".join(
        f'<image id="{number}" name="{each}" width="64" height="48">{box}</image>'
        for number, each in enumerate(["day/a.jpg", name.format(tmp_path)])
    )
    truth = writers.put(tmp_path / "data/annotations.xml", f"<annotations>{images}</annotations>")
    for path in ("data/images/day/a.jpg", "private.png"):
        writers.put_image(tmp_path / path)
    detmap.evaluate(truth, [], report=tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("data:image/jpeg") == 1


def test_a_report_never_replaces_an_input(tmp_path):
    truth = writers.coco_truth(tmp_path, scenes.dataset([]))
    with pytest.raises(InputError, match=r"\.html"):
        detmap.evaluate(truth, [], report=truth)
