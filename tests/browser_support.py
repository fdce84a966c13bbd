"""Headless Chromium, as a fixture to import."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 30_000

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # The page needs no network.
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--disable-gpu",
]


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so it must end with each file."""
    missing = pytest.fail if os.environ.get("KNOWE_REQUIRE_BROWSER") else pytest.skip
    if not (program := next(filter(None, map(shutil.which, _BROWSERS)), None)):
        missing(f"The page's tests need a browser on PATH: one of {', '.join(_BROWSERS)}.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)
