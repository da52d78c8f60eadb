import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from synthetic_results import cell_of_a, combine, hostile, make_job, own_images

from diagram_probe.reporting.outputs.page import Report
from diagram_probe.reporting.text import heat

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no chromium or chrome on PATH")

HOSTILE = "~\"'></script><script>console.error(1)</script><img src=x onerror=console.error(2)>{{ 7 * 7 }}"
VISION = {"vision": (4, 16)}
RESULTS = make_job(sizes=VISION, baselines=["no_absent"])
SECOND_SEED = make_job(sizes=VISION, seed=1, signal=0.2)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "report.html"
    jobs = RESULTS, SECOND_SEED, hostile(HOSTILE, sizes=VISION), own_images(sizes={})
    file.write_text(Report(combine(*jobs)).page(), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda r: r.url.startswith(("data:", file.as_uri())) or problems.append(r.url))
        page.goto(file.as_uri())
        yield page, problems
        browser.close()


@pytest.fixture
def page(opened):
    """The report, with its first job chosen. A console message or a request fails the test."""
    page, problems = opened
    page.click("[data-name=verdicts] a >> text=Node color")
    yield page
    page.keyboard.press("Escape")
    assert problems == []


def panels(page):
    return page.locator(".viewer:visible .panel").all()


def check_map(panel, positions, subset, layer, column):
    rows = positions.query("subset == @subset and layer == @layer")
    row, col = cell_of_a(subset, 16)
    best = rows.query("row == @row and col == @col").iloc[0]
    expect(panel.locator(".headline")).to_have_text(f"Best patch at node A: {best['accuracy']:.1%}")

    pixels = panel.locator("canvas").evaluate("c => [...c.getContext('2d').getImageData(0, 0, 16, 16).data]")
    pixels = np.array(pixels, dtype=np.uint8).reshape(16, 16, 4)
    drawn = [f"#{pixels[row, col, :3].tobytes().hex()}" for row, col in zip(rows["row"], rows["col"], strict=True)]
    assert drawn == [heat(value) for value in rows[column]]

    panel.locator("canvas").scroll_into_view_if_needed()
    canvas, mark = panel.locator("canvas").bounding_box(), panel.locator(".marks i").bounding_box()
    assert [16 * (mark[axis] - canvas[axis]) / canvas["width"] for axis in "yx"] == pytest.approx([row, col], abs=0.05)
    panel.page.mouse.move(mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2)
    expect(panel.locator(".pointer")).to_have_text(f"row {row}, column {col}: {best[column]:.0%}")


def check_pictures(page):
    for image in page.locator(".exhibit:not([hidden]) img.plot").all():
        expect(image).not_to_have_js_property("naturalWidth", 0)


def test_the_page_opens_with_the_main_picture_and_fits_a_laptop(page):
    names = page.locator(".exhibit").evaluate_all("found => found.map(exhibit => exhibit.dataset.name)")
    assert names[:2] == ["overview", "verdicts"]
    check_pictures(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_maps_open_at_the_peak_and_follow_the_controls(page):
    normal, ablated = panels(page)
    expect(normal.locator(".layer")).to_have_text("2")
    expect(normal.locator(".tally")).to_have_text("By layout: at node A in 2 of 2.")
    check_map(normal, RESULTS.positions, 0, 2, "accuracy")

    page.select_option(".viewer:visible .subset", "1")
    ablated.locator("input").fill("3")
    check_map(normal, RESULTS.positions, 1, 3, "accuracy")
    check_map(ablated, RESULTS.baseline_positions, 1, 3, "accuracy")
    example = page.locator(".example:visible")
    expect(example).to_have_attribute("data-subset", "1")
    assert normal.locator("img").get_attribute("src") == example.get_attribute("data-outline")

    page.select_option(".viewer:visible .measure", "absent")
    check_map(normal, RESULTS.positions, 1, 3, "absent_rate")
    expect(normal.locator(".doubt")).to_be_hidden()


def test_another_seed_has_its_own_maps_and_a_weak_peak_is_called_doubtful(page):
    page.select_option("#chooser [name=seed]", "1")
    (panel,) = panels(page)
    expect(panel.locator(".doubt")).to_be_visible()
    panel.locator("input").fill("0")
    expect(panel.locator(".headline")).to_have_text("No patch beats chance")
    expect(panel.locator(".marks i")).to_have_count(0)
    check_pictures(page)


def listed(page):
    expect(page.locator("dialog")).to_be_visible()
    return page.locator(".every tbody tr").evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.textContent))")


def expected(condition, query="seed >= 0"):
    answers = combine(RESULTS, SECOND_SEED).answers.query("condition == @condition").query(query)
    return answers.sort_values(["seed", "subset", "image"])[["seed", "subset", "image", "label", "text"]].astype(str)


def test_a_score_leads_to_the_answers_behind_it(page):
    page.click("[data-name^=intervention-smolvlm]:visible a[data-condition=decoy]")
    assert [row[:5] for row in listed(page)] == expected("decoy").to_numpy().tolist()
    right = len(expected("decoy", "calibrated == label"))
    expect(page.locator("dialog .count")).to_have_text(f"{right} of 64 right (calibrated).")
    page.click("dialog form button")
    page.click("[data-name^=answers-smolvlm]:visible a[data-score=invalid]")
    assert [row[:5] for row in listed(page)] == expected("clean", "parsed.isna()").to_numpy().tolist()


def test_a_confusion_cell_leads_to_its_own_answers(page):
    page.select_option(".confusion:visible .condition", "patched")
    page.select_option(".confusion:visible .score", "calibrated")
    cell = page.locator(".confusion:visible td[title^='label green, answer blue:']")
    expect(cell).to_have_text("8")
    cell.click()
    assert [row[:5] for row in listed(page)] == expected("patched", "label == 'green'").to_numpy().tolist()


def test_many_classes_and_many_answers_stay_usable(page):
    page.select_option("#chooser [name=settings]", index=1)
    expect(page.locator(".confusion:visible td.right")).to_have_count(128)
    expect(page.locator("#positions .nothing")).to_be_visible()
    page.locator("[data-name^=answers-smolvlm]:visible a").first.click()
    assert len(listed(page)) == 200
    page.click("dialog .more")
    assert len(listed(page)) == len(own_images(sizes={}).answers)


def test_a_chapter_with_nothing_on_the_chosen_job_leads_to_one_that_it_has(page):
    page.select_option("#chooser [name=settings]", index=1)
    page.locator("#positions .nothing a").first.click()
    expect(page.locator("#positions .nothing")).to_be_hidden()
    expect(page.locator(".viewer:visible")).to_have_count(1)
    expect(page.locator("dialog .more")).to_be_hidden()


def test_hostile_text_stays_text(page):
    page.select_option("#chooser [name=model]", index=1)
    check_pictures(page)
    page.locator(".confusion:visible td button").first.click()
    for selector in (".viewer h3", ".headline", ".example b", ".confusion th[scope=row]", "dialog h3", "samp"):
        expect(page.locator(f"{selector}:visible").last).to_contain_text(HOSTILE)
    assert page.locator("script").count() == 1
    assert page.locator("[onerror]").count() == 0
