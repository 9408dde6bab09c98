import math
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import detmap
from detmap.report import score_columns, write_report
from support import pages, scenes

LONG = "a very long name that differs only {} in the middle, and then goes on as the other does"
NAMES = ["</script><img src=x onerror=alert(1)>", r"$x^{2$ & \frac", "猫 قط Ω", LONG.format(1), LONG.format(2)]
TRUTH, FOUND = scenes.natural(19, images=30, classes=24)
TRUTH["categories"] = [
    entry | {"name": name} for entry, name in zip(TRUTH["categories"], [*NAMES, *map(str, range(19))], strict=True)
]
TRUTH["images"] = [image | {"file_name": f"<i>{image['id']}$猫$.jpg"} for image in TRUTH["images"]]
FOUND += [row | {"category_id": 1 + at % 5, "score": 0.97 * row["score"]} for at, row in enumerate(FOUND[::2])]
RESULT = detmap.evaluate(TRUTH, FOUND)
both_widths = pytest.mark.parametrize("width", [1280, 375], ids=["laptop", "phone"])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails on any complaint or further request."""
    events, page = [], browser.new_page(has_touch=True)
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda item: events.append(getattr(item, "url", item)))

    def opened(subject, width=375):
        write_report(subject, tmp_path / "report.html")
        page.set_viewport_size({"width": width, "height": 700})
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every((e) => e.scrollWidth <= e.clientWidth)")
        return page

    yield opened
    page.close()
    assert events == [(tmp_path / "report.html").as_uri()]


def agrees(page, result, confidence):
    pages.assert_shows(page.evaluate(pages.SHOWN), result, confidence)


def threshold(page):
    return float(page.input_value("#threshold"))


def column(page, number):
    return page.locator(f"#classes tbody tr:visible td:nth-child({number})").all_text_contents()


@both_widths
def test_every_way_to_set_the_threshold(show, width):
    page = show(RESULT, width)
    assert threshold(page) == RESULT.point.confidence
    agrees(page, RESULT, RESULT.point.confidence)
    for key, value in (("Home", 0), ("PageUp", 0.1), ("ArrowRight", 0.101), ("End", 1)):
        page.press("#slider", key)
        agrees(page, RESULT, value)
    for value in (FOUND[3]["score"], math.nextafter(FOUND[3]["score"], 1), -2):
        page.fill("#threshold", repr(value))
        agrees(page, RESULT, value)
    for kind, least, point in (("P", 0.5, RESULT.at_precision), ("R", 0.3, RESULT.at_recall)):
        page.select_option("#target-kind", label=kind)
        page.fill("#target-value", str(least))
        page.press("#target-value", "Enter")
        assert threshold(page) == point(least).confidence
        agrees(page, RESULT, threshold(page))
    page.fill("#target-value", "1")
    page.press("#target-value", "Enter")
    assert "No threshold" in page.text_content("#status")
    page.click("#reset")
    page.emulate_media(media="print")
    agrees(page, RESULT, RESULT.point.confidence)


@both_widths
def test_everything_leads_to_its_examples(show, width):
    page, point = show(RESULT, width), RESULT.point
    weakest = min((row for row in RESULT.per_class.values() if row.objects), key=lambda row: row.ap)
    assert f"Weakest: {weakest.name} (AP {weakest.ap:.3f}, {weakest.objects} object" in page.text_content("#findings")

    def leads_to(selector, total):
        page.locator(selector).first.click()
        assert page.text_content("#examples-note").startswith(f"{total} of {total} " if total else "There are none")
        agrees(page, RESULT, point.confidence)

    leads_to("#classes tbody button", point.fp[0] + point.fn[0])
    assert f"{NAMES[0]}: P {point.precision[0]:.3f} and R {point.recall[0]:.3f}" in page.text_content("#curves")
    curve = RESULT.curve(RESULT.class_ids[0])
    finds = np.diff(curve.tp, prepend=0) > 0
    drawn = [pair.split(",") for pair in page.locator("#curves polyline").first.get_attribute("points").split()]
    expected = np.column_stack([curve.recall, curve.precision])[finds]
    assert (np.array(drawn, float) - [34, 190]) / [310, -180] == pytest.approx(expected, abs=0.001)
    shown = page.evaluate(pages.SHOWN)
    cells = {(a < 0, b < 0, a == b): (a, b, count) for a, b, count in shown["cells"] if count}
    assert len(cells) == 4
    for actual, predicted, count in cells.values():
        leads_to(f'#matrix [data-actual="{actual}"][data-predicted="{predicted}"] button', count)
    leads_to("#pairs button", int(shown["pairs"][0][1]))
    for place, row in enumerate(shown["kinds"], 1):
        leads_to(f"#kinds tr:nth-child({place}) button", int(row[1]))
    page.locator("#suspects button").nth(1).click()
    assert page.text_content("#viewer-name") == RESULT.suspect_labels()[1].file_name


@both_widths
def test_an_outline_is_named_by_touch_and_by_keyboard(show, width):
    truth = scenes.dataset([(1, 1, (10, 10, 80, 80))])
    page = show(detmap.evaluate(truth, scenes.results([(1, 1, (40, 40, 20, 20), 0.75)]), conf=0.5), width)
    page.press("#examples button", "Enter")
    stage = page.locator("#stage .ground").bounding_box()
    for share, words in ((0.45, ("false", "0.750")), (0.11, ("missed",))):
        page.touchscreen.tap(stage["x"] + share * stage["width"], stage["y"] + stage["height"] / 2)
        assert all(word in page.text_content("#picked") for word in words) and page.locator(".picked").count() == 1
    page.press("#close", "Tab")
    assert page.text_content("#picked").startswith("false")
    page.keyboard.press("Escape")
    assert not page.is_visible("#viewer")


def test_sorting_finding_and_the_dark_theme(show):
    page = show(RESULT)
    assert column(page, 1)[:5] == NAMES
    defined = sorted(row.ap for row in RESULT.per_class.values() if row.objects)
    for order in (defined, defined[::-1]):
        page.click("#classes th:nth-child(3)")
        assert pages.numbers(column(page, 3))[: len(order)] == pages.rounded(order)
    page.fill("#filter", "猫")
    assert column(page, 1) == [NAMES[2]]
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 24)"


def test_many_classes_are_all_found_and_printed(show):
    labels = range(1, 1204)
    objects = [(1 + (label < 600), label, (label, 0, 1, 1)) for label in labels]
    truth = scenes.dataset(objects, images=(1, 2), classes=labels, size=(1300, 9))
    result = detmap.evaluate(truth, scenes.results([(1, 1203, (1202, 0, 1, 1), 0.9)]), conf=0.5)
    page = show(result, 700)
    agrees(page, result, 0.5)
    assert page.text_content('#matrix [data-actual="1201"][data-predicted="1202"]') == "1"
    page.fill("#filter", result.class_names[-1])
    assert column(page, 1) == result.class_names[-1:]
    page.emulate_media(media="print")
    assert column(page, 1) == result.class_names
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every((e) => e.scrollHeight <= e.clientHeight)")


@pytest.mark.parametrize("protocol", ["coco", "voc12", "ultralytics"])
@pytest.mark.parametrize("seed", range(3))
def test_ties_and_crowds_under_each_protocol(show, protocol, seed):
    truth, found = scenes.awkward(seed)
    result = detmap.evaluate(truth, found, protocol=protocol, as_given=True)
    page = show(result)
    for value in np.quantile([row["score"] for row in found], [0, 0.3, 0.6, 0.9], method="lower").tolist():
        page.fill("#threshold", repr(value))
        agrees(page, result, value)


@pytest.mark.parametrize("geometry", ["mask", "boundary", "keypoints", "rotated"])
def test_other_geometries(show, geometry):
    def shaped(row):
        x, y, width, height = row["bbox"]
        corners = [x, y, x + width, y, x + width, y + height, x, y + height]
        points = [value for at in range(17) for value in (x + width * at / 17, y + height / 2, 2)]
        return row | (
            {"keypoints": points, "num_keypoints": 17} if geometry == "keypoints" else {"segmentation": [corners]}
        )

    truth = TRUTH | {"annotations": list(map(shaped, TRUTH["annotations"]))}
    result = detmap.evaluate(truth, list(map(shaped, FOUND)), geometry=geometry, as_given=True)
    page = show(result)
    page.fill("#threshold", "0.2")
    agrees(page, result, 0.2)
    assert page.locator("#examples path[d^=M]").count()


def test_without_scores_there_is_no_threshold(show):
    found = [{key: value for key, value in row.items() if key != "score"} for row in FOUND]
    result = detmap.evaluate(TRUTH, found, no_scores=True)
    page = show(result)
    agrees(page, result, -math.inf)
    assert not page.is_visible("#threshold") and not page.is_visible("#target")


def test_too_many_scores_give_steps_that_are_exact(show, monkeypatch):
    monkeypatch.setattr(score_columns, "MOST_SCORES", 10)
    page = show(RESULT)
    agrees(page, RESULT, RESULT.point.confidence)
    page.fill("#threshold", "0.33333")
    page.press("#threshold", "Tab")
    assert 0.33333 < threshold(page) <= 0.34 and "next threshold" in page.text_content("#status")
    agrees(page, RESULT, threshold(page))


def test_a_page_of_nothing(show):
    assert show(detmap.evaluate(scenes.dataset([]), [])).text_content("#tp") == "0"


@both_widths
@pytest.mark.parametrize("conf", ["per-class", {1: 0.1, 2: math.inf, 3: -math.inf, 4: 0.2, "*": 0.9}])
def test_a_page_opens_with_a_threshold_for_each_class(show, width, conf):
    result = detmap.evaluate(TRUTH, FOUND, conf=conf)
    page, own = show(result, width), result.point.confidence
    agrees(page, result, own)
    assert page.locator("#classes tbody tr:first-child td").count() == page.locator("#classes th").count()
    page.fill("#threshold", "0.4")
    agrees(page, result, 0.4)
    page.click("#reset")
    agrees(page, result, own)
