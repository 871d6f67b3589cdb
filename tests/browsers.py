"""Headless Chromium, for the tests of pages. Set BEZIQUE_SCREENSHOTS to a folder for pictures."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SIZES = {
    "phone": {"width": 360, "height": 640},
    "tall phone": {"width": 390, "height": 844},
    "laptop": {"width": 1366, "height": 768},
    "desktop": {"width": 1920, "height": 1080},
}
_CUT_OFF = """selector => [...document.querySelectorAll(selector)].filter(node => {
    const box = node.getBoundingClientRect();
    const isClipped = getComputedStyle(node).overflow !== "visible"
        && (node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight + 1);
    return box.width && (isClipped || box.left < 0 || box.right > innerWidth
        || box.top < -1 || box.bottom > innerHeight + 1);
}).map(node => node.textContent || node.className)"""


def cut_off(page, selector):
    """Those of the elements that are not wholly in the window, or do not show all their text."""
    return page.evaluate(_CUT_OFF, selector)


def photograph(page, name, whole=False):
    if folder := os.environ.get("BEZIQUE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=whole)


def chromium():
    """The body of a fixture that gives a browser."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)
