"""Headless Chromium against a real server."""

import base64

import numpy as np
import pytest
from browser_support import PATIENCE_MS, browser  # noqa: F401
from playwright.sync_api import expect

_DROP = """(files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of files) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(text), (x) => x.charCodeAt())], name));
  }
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


class Visitor:
    """Someone at the page, who finds things by their words."""

    def __init__(self, page):
        self.page, self.dialog = page, page.locator("dialog[open]")
        self.cards, self.notice = page.locator(".card"), page.locator(".notice")

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.button(name, within).click()

    def choose(self, name, photos, within=None):
        with self.page.expect_file_chooser() as chooser:
            self.press(name, within)
        chooser.value.set_files(
            [{"name": x, "mimeType": "image/png", "buffer": content} for x, content in photos]
        )

    def drop(self, photos):
        self.page.evaluate(_DROP, [[name, base64.b64encode(x).decode()] for name, x in photos])

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def at(self, x, y, size=(200, 150)):
        """Where a pixel of the first open photo is in the window."""
        area = self.page.locator(".boxes").first.bounding_box()
        return area["x"] + x / size[0] * area["width"], area["y"] + y / size[1] * area["height"]

    def drag(self, *ways, by_touch=False):
        """Each way is a start and an end in the window. Two are a pinch."""
        steps = [[np.add(x, np.subtract(y, x) * i / 4) for x, y in ways] for i in range(5)]
        if by_touch:
            screen = self.page.context.new_cdp_session(self.page)
            kinds = ["touchStart", *["touchMove"] * 4, "touchEnd"]
            for kind, fingers in zip(kinds, [*steps, []], strict=True):
                points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(fingers)]
                if not fingers:  # Or it is a fling, which the next tap would only stop.
                    self.page.wait_for_timeout(150)
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            return
        self.page.mouse.move(*steps[0][0])
        self.page.mouse.down()
        self.page.mouse.move(*steps[-1][0], steps=3)
        self.page.mouse.up()

    def tab_to(self, target):
        for _ in range(30):
            if target.evaluate("(x) => x === document.activeElement"):
                return
            self.keys("Tab")
        pytest.fail(f"The keyboard does not reach {target}.")

    def row(self, name):
        return self.page.locator("#tree .name").filter(has=self.page.get_by_text(name, exact=True))

    def pick(self, field, path):
        self.dialog.get_by_label(field).fill(path)
        self.dialog.get_by_role("option", name=path.replace("/", " › "), exact=True).click()

    def is_told(self, text):
        expect(self.notice).to_contain_text(text)

    def fits(self):
        """Whether nothing has to be scrolled sideways. A phone would widen its layout instead."""
        parts = self.page.locator("html, dialog[open]")
        widths = parts.evaluate_all("(all) => all.map((x) => x.scrollWidth)")
        return max(widths) <= self.page.viewport_size["width"]


@pytest.fixture
def visit(browser, serve):  # noqa: F811
    """Open a server's page. It may raise no error, break no policy and ask no other host.

    It needs `serve` only so that the page is closed before the server stops.
    """
    contexts, faults = [], []

    def start(server, screen="identify", **device):
        contexts.append(context := browser.new_context(**device))
        context.set_default_timeout(PATIENCE_MS)
        page, own = context.new_page(), (server.address, "blob:")
        page.on("pageerror", faults.append)
        page.on("console", lambda x: "Security Policy" in x.text and faults.append(x.text))
        page.on("request", lambda x: x.url.startswith(own) or faults.append(x.url))
        page.goto(f"{server.address}/#{screen}")
        if not server.has_token:
            expect(page.locator("#model-size")).to_contain_text("classes")
        return Visitor(page)

    yield start
    for context in contexts:
        context.close()
    assert not faults
