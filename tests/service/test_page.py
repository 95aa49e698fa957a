"""The page in headless Chromium. Set BAREFACE_SCREENSHOTS to a folder to keep pictures of it."""

import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium is on PATH")
HOSTILE = "<img src=x onerror=\"document.title='taken'\">'&/../%00" + "w" * 60
BLUE, RED = 0, 2
TOKEN = "manage-token-for-the-page"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=[*quiet, "--enable-unsafe-swiftshader"])


@pytest.fixture
def visit(browser):
    """Opens the page, and afterwards checks that no script failed and that no other host was asked."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(120_000)

        def open_page(url, width, height):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": height})
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
            own = (url, f"blob:{url}", "data:")
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(url)
            return page

        yield open_page
    assert not faults


def keep(page, name):
    if folder := os.environ.get("BAREFACE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def drawn(page, wanted):
    """The viewer's pixels, as blue, green and red, once they are as wanted. WebGL lags by a frame or two."""
    for _ in range(20):
        png = np.frombuffer(page.locator("#viewer").screenshot(), np.uint8)
        pixels = np.moveaxis(cv2.imdecode(png, cv2.IMREAD_COLOR).astype(int), 2, 0)
        if wanted(pixels):
            return pixels
    pytest.fail("the viewer does not show what it should")


def share(pixels, more, less):
    return (pixels[more] > pixels[less] + 60).mean()


def test_an_example_is_restored_turned_and_downloaded_by_keyboard(serving, visit):
    with serving() as (_, url):
        page = visit(url, 1280, 800)
        expect(page.locator("#status")).to_contain_text("Choose a scan")
        keep(page, "empty")
        for _ in range(5):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("Restored example-1.png, a simulated person")
        expect(page.locator("#summary")).to_contain_text("of the face is covered")
        expect(page.get_by_role("row")).to_have_count(8)
        drawn(page, lambda pixels: share(pixels, RED, BLUE) > 0.005)  # the hand
        keep(page, "occlusion")

        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#legend")).to_contain_text("invented")
        before = drawn(page, lambda pixels: share(pixels, BLUE, RED) > 0.005 and not share(pixels, RED, BLUE))
        keep(page, "restored")
        for key in "Tab", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowRight":
            page.keyboard.press(key)
        drawn(page, lambda turned: (abs(turned - before) > 30).mean() > 0.01)
        page.get_by_label("Uncertainty").check()
        expect(page.locator("#legend")).to_contain_text("4 mm")
        keep(page, "uncertainty")

        with page.expect_download() as download:
            page.get_by_role("link", name="Report").press("Enter")
        assert download.value.suggested_filename == "example-1.json"
        assert json.loads(Path(download.value.path()).read_text())["is_occluded"]


def test_people_with_hostile_names_are_managed_on_a_phone(serving, visit, upload):
    def drop(name, content):
        make = """([name, hex]) => {
            const data = new DataTransfer();
            data.items.add(new File([Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16))], name));
            return data;
        }"""
        page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(make, [name, content.hex()])})

    with serving("--manage-token", TOKEN) as (_, url):
        page = visit(url, 360, 740)
        status, answer = page.locator("#status"), page.locator("#answer")
        page.get_by_label("manage token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(status).to_contain_text("Choose a scan")

        drop("<b>ann.png", upload()["files"]["scan"][1])
        expect(status).to_contain_text("<b>ann.png: its intrinsics are missing")
        camera = {
            "name": "camera.txt",
            "mimeType": "text/plain",
            "buffer": upload()["data"]["intrinsics"].encode(),
        }
        page.get_by_label("Millimetres in one unit").fill("0.1")
        page.keyboard.press("Tab")
        page.get_by_label("Intrinsics file").set_input_files(camera)
        expect(status).to_contain_text("Restored <b>ann.png")

        page.get_by_label("Name").fill(HOSTILE)
        page.keyboard.press("Enter")
        expect(page.locator("#enrolled bdi")).to_have_text([HOSTILE])
        page.get_by_role("button", name="Identify").click()
        expect(answer).to_have_text(f"Match: {HOSTILE}")
        keep(page, "phone")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_label("Name").fill("bo")
        page.keyboard.press("Enter")
        expect(answer).to_contain_text("already enrolled")
        page.get_by_role("button", name="Enrol anyway").click()
        expect(page.locator("#enrolled bdi")).to_have_text([HOSTILE, "bo"])
        page.get_by_role("button", name="Remove").first.click()
        expect(page.locator("#enrolled bdi")).to_have_text(["bo"])
        assert page.title() == "bareface" and page.locator("img, b").count() == 0
