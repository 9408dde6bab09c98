import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import detmap
from detmap.report import write_report
from support import scenes

NAMES = ["</script><img src=x onerror=alert(1)>", r"$x^{2$ & \frac", "猫 قط Ω", "plain"]
TRUTH, FOUND = scenes.natural(19, classes=24)
TRUTH["categories"] = [
    entry | {"name": name} for entry, name in zip(TRUTH["categories"], [*NAMES, *map(str, range(20))], strict=True)
]
TRUTH["images"] = [image | {"file_name": f"<i>{image['id']}$猫$.jpg"} for image in TRUTH["images"]]


@pytest.fixture
def show(tmp_path):
    """Opens a report on a phone's screen, and fails on any complaint or further request."""
    events = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 375, "height": 700})
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda item: events.append(getattr(item, "url", item)))

        def opened(subject):
            write_report(subject, tmp_path / "report.html")
            page.goto((tmp_path / "report.html").as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
            assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
            return page

        yield opened
        browser.close()
    assert events == [(tmp_path / "report.html").as_uri()]


def column(page, number):
    return page.locator(f"tbody tr:visible td:nth-child({number})").all_text_contents()


def text(value):
    return "-" if np.isnan(value) else pytest.approx(value, abs=0.00051)


def number(cell):
    return cell if cell == "-" else float(cell.replace(",", ""))


def test_sorting_and_the_slider(show):
    result = detmap.evaluate(TRUTH, FOUND)
    page = show(result)
    assert (
        column(page, 1)[:4] == NAMES
        and page.locator("figcaption bdi").first.text_content() == result.worst_images(1)[0].file_name
    )
    assert float(page.get_attribute("#macro_f1", "data-value")) == result.best_f1().macro_f1
    defined = sorted(row.ap for row in result.per_class.values() if row.objects)
    for order in (defined, defined[::-1]):
        page.get_by_role("button", name="AP").first.click()
        assert list(map(number, column(page, 4)))[: len(order)] == list(map(text, order))
    seen = set()
    for key in ("Home", "PageUp", "PageUp", "ArrowRight", "End"):
        page.locator("#confidence").press(key)
        point = result.at(float(page.get_attribute("#threshold", "data-value")))
        seen.add(point.confidence)
        for name, value in (
            point.averages() | {"tp": point.tp.sum(), "fp": point.fp.sum(), "fn": point.fn.sum()}
        ).items():
            assert number(page.text_content(f"#{name}")) == text(value)
        places = [result.class_names.index(name) for name in column(page, 1)]
        for position, values in enumerate((point.precision, point.recall, point.f1), 7):
            assert list(map(number, column(page, position))) == list(map(text, values[places]))
    assert len(seen) == 5
    page.fill("#filter", "猫")
    assert column(page, 1) == [NAMES[2]]


def test_a_ranking(show):
    page = show(detmap.rank(TRUTH, {NAMES[0]: FOUND, NAMES[1]: FOUND[::4], NAMES[2]: [{}]}, resamples=50))
    assert column(page, 2) == NAMES[:2] and page.text_content("dt") == NAMES[2]
    page.get_by_role("button", name="mAP").click()
    assert column(page, 2) == NAMES[1::-1]
