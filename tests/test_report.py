import base64
import html
import re
import subprocess
import sys
import warnings

import matplotlib.pyplot as pyplot
import pytest

import detmap
from detmap import InputError, plots
from detmap.report import gallery, write_report
from support import pages, scenes, writers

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
    assert all(name in str(result) and name in html.unescape(result._repr_html_()) for name in typed)
    assert all("<script>alert" not in markup and "<b>" not in markup for markup in (page, result._repr_html_()))
    assert [row["name"] for row in pages.embedded(tmp_path / "r.html")["classes"]] == typed
    assert "default-src 'none'" in page and not re.search(r"https?:", page)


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


@pytest.mark.parametrize("link", ["data/images/im.1.jpg", "data/images"], ids=["file", "folder"])
def test_a_link_cannot_lead_out_of_the_dataset(link, tmp_path):
    truth = writers.coco_truth(tmp_path / "data", scenes.dataset([(1, 1, (0, 0, 9, 9))]))
    writers.put_image(tmp_path / "private/im.1.jpg")
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / link.replace("data/images", "private"))
    for folder, is_embedded in ((None, False), (tmp_path / "data", False), (tmp_path / "private", True)):
        detmap.evaluate(truth, [], report=tmp_path / "r.html", image_folder=folder)
        assert bool(pages.embedded(tmp_path / "r.html")["exhibits"][0]["picture"]) == is_embedded


@pytest.mark.parametrize("name", ["yolo/data.yaml", "yolo", "yolo/labels/val"])
def test_the_pictures_of_a_yolo_dataset_are_found(name, tmp_path):
    detmap.evaluate(f"fixtures/{name}", "fixtures/yolo/run", report=tmp_path / "r.html")
    assert all(exhibit["picture"] for exhibit in pages.embedded(tmp_path / "r.html")["exhibits"])


def test_a_mistyped_image_folder_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match=r"no folder .*imgaes"):
        detmap.evaluate("absent.json", [], report=tmp_path / "r.html", image_folder=tmp_path / "imgaes")


def test_what_is_left_out_is_counted(tmp_path):
    objects = [(1, 1, (at, 0, 1, 1)) for at in range(gallery.MOST_OUTLINES + 7)]
    truth = scenes.dataset(objects, images=range(1, 301), size=(2000, 9))
    detmap.evaluate(truth, [], report=tmp_path / "r.html")
    data = pages.embedded(tmp_path / "r.html")
    assert (len(data["exhibits"]), data["images"], data["exhibits"][0]["undrawn"]) == (gallery.MOST_IMAGES, 300, 7)


def test_a_report_needs_no_matplotlib(tmp_path):
    script = "import sys, detmap; sys.modules['matplotlib'] = None; detmap.evaluate(*sys.argv[1:3], report=sys.argv[3])"
    sides = ["fixtures/coco/truth.json", "fixtures/coco/predictions.json"]
    subprocess.run([sys.executable, "-c", script, *sides, tmp_path / "r.html"], check=True)


def test_a_data_yaml_may_keep_its_pictures_elsewhere(tmp_path):
    writers.put_image(tmp_path / "sets/cats/images/val/a.jpg")
    writers.put(tmp_path / "sets/cats/labels/val/a.txt", "0 0.5 0.5 0.2 0.2\n")
    truth = writers.put(tmp_path / "code/cfg/data.yaml", f"path: {tmp_path}/sets/cats\nval: images/val\nnames: [cat]\n")
    detmap.evaluate(truth, [], report=tmp_path / "r.html")
    assert pages.embedded(tmp_path / "r.html")["exhibits"][0]["picture"]


def test_a_page_keeps_a_pair_that_only_thresholds_by_class_confuse(tmp_path):
    """The cat's own detection is under the cats' threshold, while a less confident dog is over the dogs'."""
    box = [10, 10, 30, 30]
    truth = detmap.GroundTruth(image_ids=[1], class_ids=["cat"], boxes=[box], classes=["cat", "dog"])
    found = detmap.Detections(image_ids=[1, 1], class_ids=["cat", "dog"], boxes=[box, box], scores=[0.8, 0.5])
    detmap.evaluate(truth, found, conf={"cat": 0.9, "dog": 0.3}, report=tmp_path / "page.html")
    data = pages.embedded(tmp_path / "page.html")
    assert data["start"] == [0.9, 0.3]
    assert [list(base64.b64decode(data["pairs"][side]["bytes"])) for side in ("actual", "predicted")] == [[0], [1]]
