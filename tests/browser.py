"""Drive the Chromium on PATH."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def browser_page(width=1100, height=800):
    """A Playwright page. An uncaught JavaScript error in it fails the test at the exit."""
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("needs Chromium on PATH (Debian: apt-get install chromium)")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        try:
            page = browser.new_page(viewport={"width": width, "height": height})
            errors = []
            page.on("pageerror", errors.append)
            yield page
            assert not errors, f"JavaScript errors: {errors}"
        finally:
            browser.close()


def fits_width(page):
    """Whether the page can be read without scrolling sideways."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


# A page hears of a new colour scheme only at its next frame, and its colours may then fade.
SETTLE_COLOURS = """async () => {
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const fading = () => document.getAnimations().filter(a => a instanceof CSSTransition);
    while (fading().length) fading().forEach(a => a.finish());
}"""


def serious_violations(page):
    """What axe-core finds that would keep some people from using the page as it now stands."""
    from axe_playwright_python.sync_playwright import Axe

    page.evaluate(SETTLE_COLOURS)
    return [
        f"{found['id']}: {node['target'][0]}: {node['failureSummary']}"
        for found in Axe().run(page).response["violations"]
        for node in found["nodes"]
        if node["impact"] in ("serious", "critical")
    ]
