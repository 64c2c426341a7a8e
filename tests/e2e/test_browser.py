"""Layout and navigation of the report pages and the email, in Chromium."""

import base64
import re
import shutil
from email import message_from_bytes, policy

import pytest
from playwright.sync_api import sync_playwright

from psi_monitor.domain.periods import Period
from tests.conftest import skip_if_not_installed
from tests.support.mailbox import get_html_body
from tests.support.project import Project, find_dead_links, make_model_settings, make_scores
from tests.support.servers import find_program

pytestmark = pytest.mark.xdist_group("browser")
VIEWPORT_WIDTHS = [360, 1280]
# Below this viewport width, links must be large enough to tap.
MIN_DESKTOP_WIDTH = 720
# Elements that extend past the viewport, and cells whose text overflows.
FIND_OVERFLOWING_ELEMENTS = """() => [...document.querySelectorAll('body *')]
    .filter(element => element.getBoundingClientRect().right > innerWidth + 1
        || (element.matches('td, th') && element.scrollWidth > element.clientWidth + 1))
    .map(element => element.outerHTML.slice(0, 120))"""
# Non-empty body cells that are not displayed. Headings are exempt: a narrow screen repeats them beside each cell.
FIND_HIDDEN_CELLS = """() => [...document.querySelectorAll('tbody td, tbody th')]
    .filter(element => element.textContent.trim() && !element.getClientRects().length)
    .map(element => element.outerHTML.slice(0, 120))"""
FIND_SPLIT_WORDS = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), broken = [];
    while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/[A-Za-z]{2,}|\\d[\\d.,]+\\d/g)) {
        // A name that is longer than the line must be split.
        if (/\\w{60}/.test(walker.currentNode.data)) continue;
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map(rect => Math.round(rect.bottom))).size > 1) broken.push(word[0]);
    }
    return broken;
}"""
FIND_SMALL_TAP_TARGETS = """() => [...document.querySelectorAll('a, summary')]
    .filter(element => Math.min(element.getBoundingClientRect().width, element.getBoundingClientRect().height) < 24)
    .map(element => element.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def browser():
    with skip_if_not_installed("chromium"):
        chromium = find_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


def convert_email_to_html(eml_path):
    """Write the email's HTML body beside `eml_path`, with its images embedded, and return the new path."""
    mail = message_from_bytes(eml_path.read_bytes(), policy=policy.default)
    html = get_html_body(mail)
    for part in mail.walk():
        if part["Content-ID"]:
            image = base64.b64encode(part.get_content()).decode()
            html = html.replace(f"cid:{part['Content-ID'].strip('<>')}", f"data:image/png;base64,{image}")
    eml_path.with_suffix(".html").write_text(html, "utf-8")
    return eml_path.with_suffix(".html")


def assert_pages_render_correctly(browser, project, period, width):
    project("report", "--eml", project.directory / "mail.eml")
    project("report", "--from", Period(period).shift(-11))
    reports_directory = project.directory / "reports"
    page_paths = [
        *reports_directory.glob("*.html"),
        *(reports_directory / period).rglob("*.html"),
        convert_email_to_html(project.directory / "mail.eml"),
    ]
    layout_scripts = [FIND_OVERFLOWING_ELEMENTS, FIND_HIDDEN_CELLS, FIND_SPLIT_WORDS]
    if width < MIN_DESKTOP_WIDTH:
        layout_scripts.append(FIND_SMALL_TAP_TARGETS)
    external_urls = []

    def block_request(route):
        external_urls.append(route.request.url)
        route.abort()

    page = browser.new_page(viewport={"width": width, "height": 800})
    page.route(lambda url: not url.startswith("file:"), block_request)
    for path in page_paths:
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
        for script in layout_scripts:
            assert page.evaluate(script) == [], path.name
        assert page.evaluate("!document.scripts.length && [...document.images].every(image => image.naturalWidth)")
    assert len(page_paths) >= 6
    assert not external_urls
    assert not find_dead_links(reports_directory)
    page.close()


@pytest.mark.parametrize("width", VIEWPORT_WIDTHS)
@pytest.mark.parametrize("language", ["en", "zh"])
def test_demo_pages_fit_viewport_and_are_self_contained(browser, demo, tmp_path, language, width):
    project = Project(shutil.copytree(demo.directory, tmp_path / "demo"))
    project.config.write_text(f"{demo.config.read_text()}language: {language}\n")
    assert_pages_render_correctly(browser, project, project.query_history()[-1]["period"], width)


@pytest.mark.parametrize("width", VIEWPORT_WIDTHS)
def test_pages_with_long_names_failures_and_small_samples_fit_viewport(browser, project, width):
    name = "an_unbroken_name_" * 6
    models = [
        make_model_settings(name, score=name, segments=["channel"]),
        make_model_settings("tiny", where="income < 7000"),
        make_model_settings("gone"),
    ]
    project.start(*models, development=make_scores("2025-01", 9000, **{name: range(0, 18_000, 2)}))
    project.configure(*models[:2], make_model_settings("gone", source={"file": f"{name}.csv"}))
    project.run(make_scores("2025-02", channel=name, **{name: None}), code=1)
    assert_pages_render_correctly(browser, project, "2025-02", width)


def test_narrow_viewport_shows_every_period_with_year_and_each_alarm(browser, demo):
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto((demo.directory / "reports" / "index.html").as_uri())
    get_labels_script = "cells => cells.map(cell => getComputedStyle(cell, '::before').content)"
    last_period = Period(demo.query_history()[-1]["period"])
    expected = [f'"{period.first_day:%b %Y}"' for period in last_period.shift(-11).list_periods_through(last_period)]
    assert page.locator(".heat tbody tr").first.locator("td").evaluate_all(get_labels_script) == expected
    assert page.get_by_role("cell", name="missing rate").is_visible()
    page.close()


@pytest.mark.parametrize("width", VIEWPORT_WIDTHS)
def test_alerting_models_are_visible_without_scrolling_and_links_navigate(browser, demo, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto((demo.directory / "reports" / "index.html").as_uri())
    table = page.locator(".statuses").first
    table_bounds = table.bounding_box()
    assert table_bounds["y"] + table_bounds["height"] <= 800
    assert [row.locator(".badge").all_inner_texts() for row in table.locator("tbody tr").all()] == [
        ["Stable", "Critical", "Stable"],
        ["Critical", "Warning", "Not monitored"],
        ["Stable", "Stable", "Critical"],
    ]
    page.get_by_role("link", name="score (channel = broker)").click()
    assert re.search(r"The pass rate of channel = broker fell from 66% to 29%", page.locator(":target").inner_text())
    page.get_by_role("link", name="Alerting since").click()
    assert page.locator(".statuses, .line").first.inner_text().startswith("Warning")
    page.locator("[rel=prev]").click()
    assert page.locator(".line").first.inner_text().startswith("Stable")
    page.get_by_role("link", name="Latest").click()
    assert page.url.endswith("reports/index.html")
    page.close()
