import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

ADDRESS = "Bulevardi 12, Helsinki"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=180_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, service):
    """Fails the test if the page throws, or asks for anything outside the service."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.route(lambda url: not url.startswith(service.url), lambda route: faults.append(route.request.url))
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.goto(service.url)
    yield page
    page.close()
    assert faults == []


def find(page, text):
    page.get_by_label("Address, or latitude").fill(text)
    page.keyboard.press("Enter")


def test_an_address_shows_both_sides_and_a_wall_can_be_drawn_by_keyboard(page, service):
    home = service.http.post("/v1/exposure", json={"receivers": [{"address": ADDRESS}]}).json()["features"][0]
    find(page, ADDRESS)
    for side in ("most", "least"):
        expect(page.locator(f".card.{side} b").first).to_have_text(f"{home['properties'][f'lden_{side}']:.0f}")
    mapped_db = home["properties"]["lden_map_most"]
    expect(page.locator("#home table").first.locator("td").first).to_have_text(f"{mapped_db:.1f} ▲ above")
    expect(page.locator(".facade")).to_have_count(2)
    expect(page.locator(".chart polyline")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.get_by_role("button", name="Draw a wall").press("Enter")
    for key in ("ArrowUp", "Enter", "ArrowRight", "Enter"):
        page.keyboard.press(key)
        page.wait_for_timeout(500)
    page.get_by_role("button", name="See the effect").press("Enter")
    expect(page.locator("#wall-result tbody tr")).to_have_count(8)


def test_a_click_chooses_a_home_and_a_bad_address_says_why(page):
    find(page, "Bulevardi 912, Helsinki")
    expect(page.get_by_role("alert")).to_contain_text("not this house number")
    find(page, ADDRESS)
    expect(page.locator("#home h2")).to_contain_text("Bulevardi 12")
    page.locator("#map").click()
    expect(page.locator("#home h2")).to_contain_text("within earshot")


def test_a_spreadsheet_is_shown_downloaded_and_deleted(page, kotka_homes, tmp_path):
    hostile = "<img src=x onerror=boom()>"
    pd.concat([kotka_homes[:5], pd.DataFrame({"id": [hostile]})]).to_excel(tmp_path / "homes.xlsx", index=False)
    page.get_by_role("button", name="A spreadsheet").click()
    page.locator("#file").set_input_files(tmp_path / "homes.xlsx")
    expect(page.locator("#job")).to_contain_text("5 of 6 rows are answered")
    expect(page.locator("#job td").first).to_have_text(hostile)
    with page.expect_download(timeout=180_000) as download:
        page.get_by_role("button", name="Download").click()
    assert pd.read_csv(download.value.path()).status.tolist() == ["ok"] * 5 + ["invalid_input"]
    page.get_by_role("button", name="Delete from the server").click()
    expect(page.locator("#job")).to_be_empty()


def test_the_documentation_works_offline(page):
    page.get_by_role("link", name="API").click()
    expect(page.locator(".opblock-summary-path").first).to_have_text(re.compile("exposure"))


@pytest.mark.parametrize(
    "operation", ["post_exposure", "post_scenario", "create_job", "measure_log", "get_buildings", "get_exposure"]
)
def test_the_prefilled_examples_work_as_they_stand(page, service, tmp_path, operation):
    times = pd.date_range("2024-05-16", periods=90, freq="s")
    table = {"time": times, "laeq": 50} if operation == "measure_log" else {"lat": [60.1679], "lon": 24.9466}
    pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)
    page.goto(f"{service.url}/docs")
    block = page.locator(f"[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    if operation in ("create_job", "measure_log"):
        block.locator("input[type=file]").first.set_input_files(tmp_path / "table.csv")
    with page.expect_response(lambda reply: "/v1/" in reply.url, timeout=180_000) as sent:
        block.get_by_role("button", name="Execute").click()
    assert sent.value.ok, sent.value.text()
