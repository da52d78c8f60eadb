import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from synthetic_results import cell_of_a, combine, doubtful, hostile, make_job

from diagram_probe.reporting.report import render_report
from diagram_probe.reporting.style import heat

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no chromium or chrome on PATH")

HOSTILE = "\"'></script><script>console.error(1)</script><img src=x onerror=console.error(2)>{{ 7 * 7 }}"
RESULTS = make_job()


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "report.html"
    jobs = RESULTS, hostile(HOSTILE), doubtful(), make_job(layout="random")
    file.write_text(render_report(combine(*jobs)), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda r: r.url.startswith(("data:", file.as_uri())) or problems.append(r.url))
        page.goto(file.as_uri())
        expect(page.locator(".headline:not(:empty)")).to_have_count(6)
        yield page, problems
        browser.close()


@pytest.fixture
def page(opened):
    """The report. A console message or a request fails the test."""
    page, problems = opened
    yield page
    assert problems == []


def vision_panel(page, job):
    return page.locator(f"#job-{job} .panel[data-component=vision]")


def check_map(panel, subset, layer, column):
    rows = RESULTS.positions.query("component == 'vision' and subset == @subset and layer == @layer")
    pixels = panel.locator("canvas").evaluate("c => [...c.getContext('2d').getImageData(0, 0, 16, 16).data]")
    pixels = np.array(pixels, dtype=np.uint8).reshape(16, 16, 4)
    drawn = [f"#{pixels[row, col, :3].tobytes().hex()}" for row, col in zip(rows["row"], rows["col"], strict=True)]
    assert drawn == [heat(value) for value in rows[column]]

    row, col = cell_of_a(subset, 16)
    best = rows.query("row == @row and col == @col").iloc[0]
    expect(panel.locator(".headline")).to_have_text(f"Best patch at node A: {best['accuracy']:.1%}")
    panel.locator("canvas").scroll_into_view_if_needed()
    canvas, mark = panel.locator("canvas").bounding_box(), panel.locator(".marks i").bounding_box()
    assert [16 * (mark[axis] - canvas[axis]) / canvas["width"] for axis in "yx"] == pytest.approx([row, col], abs=0.05)
    panel.page.mouse.move(mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2)
    expect(panel.locator(".pointer")).to_have_text(f"row {row}, column {col}: {best[column]:.0%}")


def test_maps_open_at_the_peak_and_follow_the_controls(page):
    panel = vision_panel(page, 1)
    expect(panel.locator(".layer")).to_have_text("2")
    expect(panel.locator(".tally")).to_have_text("By layout: at node A in 2 of 2.")
    check_map(panel, 0, 2, "accuracy")

    page.select_option("#job-1 .subset", "1")
    panel.locator("input").fill("3")
    check_map(panel, 1, 3, "accuracy")
    example = page.locator("#job-1 .example:visible")
    expect(example).to_have_attribute("data-subset", "1")
    assert panel.locator("img").get_attribute("src") == example.get_attribute("data-outline")

    page.select_option("#job-1 .measure", "absent")
    check_map(panel, 1, 3, "absent_rate")


def test_a_weak_peak_is_called_doubtful(page):
    expect(vision_panel(page, 3).locator(".doubt")).to_be_visible()
    expect(vision_panel(page, 2).locator(".doubt")).to_be_hidden()
    vision_panel(page, 3).locator("input").fill("0")
    expect(vision_panel(page, 3).locator(".headline")).to_have_text("No patch beats chance")
    expect(vision_panel(page, 3).locator(".marks i")).to_have_count(0)


def test_hostile_text_stays_text(page):
    for selector in ("h2", ".headline", ".example b", ".heat", ".note", "samp", ".config"):
        assert HOSTILE in page.locator(f"#job-2 {selector}").first.text_content()
    assert page.locator("script").count() == 1
    assert page.locator("[onerror]").count() == 0
