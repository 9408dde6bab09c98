"""The pages of a comparison and a ranking show the library's figures."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import detmap
from detmap.report import write_report
from support import scenes

NAMES = ["</script><img src=x onerror=alert(1)>", "a_long_name_" * 9, "猫 قط Ω", "plain"]
TRUTH, FOUND = scenes.natural(19, images=60)
TRUTH["categories"] = [entry | {"name": name} for entry, name in zip(TRUTH["categories"], NAMES, strict=True)]
OLD, NEW = FOUND[::2], [row for place, row in enumerate(FOUND) if place % 3 and row["category_id"] != 1]


@pytest.fixture(params=[1280, 360])
def visit(request, tmp_path):
    """Opens a page, and checks that all of its tables are in sight and that it asks for nothing."""
    path, events = tmp_path / "page.html", []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab = browser.new_page(viewport={"width": request.param, "height": 800})
        for event in ("console", "pageerror", "dialog", "request"):
            tab.on(event, lambda item: events.append(getattr(item, "url", item)))

        def opened(subject):
            write_report(subject, path)
            tab.goto(path.as_uri())
            edges = tab.locator("table, select").evaluate_all(
                "all => all.map(one => one.getBoundingClientRect().right)"
            )
            assert max(edges) <= request.param
            return tab

        yield opened
        browser.close()
    assert events == [path.as_uri()]


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text)]


def table(tab, name, skipped=1):
    rows = tab.locator(f"#{name} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => [...cell.childNodes].map(n => n.textContent).join(' ')))"
    )
    return {row[skipped - 1]: numbers(" ".join(row[skipped:])) for row in rows}


def check_objects(tab, comparison, confidence=None):
    images = comparison.images(confidence)
    lost, gained = ([one.class_id for image in images for one in getattr(image, side)] for side in ("lost", "gained"))
    assert f"{len(lost)} objects lost and {len(gained)} gained, in {len(images)} " in tab.inner_text("#turnover")
    shown = table(tab, "classes")
    for row in comparison.classes:
        expected = [row.objects, *row[1:6], row.q_value, lost.count(row.class_id), gained.count(row.class_id)]
        assert shown[row.name] == pytest.approx(expected, abs=0.001)
    captions = {image.file_name: f"{len(image.lost)} lost, {len(image.gained)} gained" for image in images}
    names, counts = (tab.locator(f"figcaption {part}").all_text_contents() for part in ("bdi", "small"))
    assert names and counts == [captions[name] for name in names]


def test_a_comparison(visit):
    old, new = (detmap.evaluate(TRUTH, found) for found in (OLD, NEW))
    comparison = detmap.compare(new, old, resamples=100)
    tab = visit(comparison)
    shown = table(tab, "figures")
    for change in comparison.figures.values():
        assert shown[change.title] == pytest.approx(change[1:], abs=0.001)
    assert tab.locator(".significant bdi").all_text_contents() == [row.name for row in comparison.moved] != []
    check_objects(tab, comparison)
    tab.click("#classes th:last-child")
    tab.fill("#typed", "0.3")
    tab.press("#typed", "Enter")
    check_objects(tab, comparison, 0.3)
    assert numbers(tab.inner_text("#turnover"))[-2:] == [result.at(0.3).fp.sum() for result in (old, new)]
    tab.get_by_role("button", name=NAMES[0]).click()
    lost = {
        image.file_name: own for image in comparison.images(0.3) if (own := [o for o in image.lost if o.class_id == 1])
    }
    assert numbers(tab.inner_text("#coverage")) == [sum(map(len, lost.values()))] * 2 + [len(lost)]
    tab.locator("figure button").first.click()
    tab.locator("#marks button").first.focus()
    texts = [
        f"lost: {NAMES[0]} (old {one.old_score:.3f}, new not found)" for one in lost[tab.inner_text("#viewer-name")]
    ]
    assert tab.inner_text("#picked") in texts


def test_a_comparison_without_scores(visit):
    sides = ([{key: row[key] for key in row if key != "score"} for row in found] for found in (NEW, OLD))
    comparison = detmap.compare(*(detmap.evaluate(TRUTH, found, no_scores=True) for found in sides), resamples=100)
    tab = visit(comparison)
    check_objects(tab, comparison)
    assert tab.is_hidden("#typed")


def test_a_ranking_gives_gaps_and_p_values(visit):
    ranking = detmap.rank(TRUTH, dict(zip(NAMES, [FOUND, OLD, FOUND[::9], [{}]], strict=True)), resamples=100)
    tab = visit(ranking)
    assert "on 60 images" in tab.inner_text("#verdict")
    for place, rival in enumerate(ranking.entries):
        tab.select_option("#rival", index=place)
        shown = table(tab, "entries", skipped=2)
        for entry in (entry for entry in ranking.entries if entry is not rival):
            expected = [*entry[2:5], entry.score - rival.score, entry.p_values[rival.name]]
            assert shown[entry.name][:5] == pytest.approx(expected, abs=0.001)
    assert tab.locator("#entries td:last-child").all_text_contents() == [row[-1] for row in ranking.table().rows]
