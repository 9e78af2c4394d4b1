"""Drive the review page in a browser."""

from tests.browser import fits_width, serious_violations

SETTLED = 'body:has(main[aria-busy="false"]):not(:has(.working))'
PHONE = {"width": 390, "height": 800}


def settle(page):
    """Until the page has what it asked for, and takes an answer."""
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    page.locator(SETTLED).wait_for()


def visit(page, tab, address=""):
    page.goto(f"{tab.url}/#{address}")
    settle(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def click(page, role, name, **options):
    scope = page.locator("dialog[open]").last if page.locator("dialog[open]").count() else page
    scope.get_by_role(role, name=name, **options).first.click()
    settle(page)


def name_class(page, name):
    """A new one, which takes a second Enter."""
    page.keyboard.type(name)
    press(page, "Enter", "Enter")


def subject(page):
    return page.locator(".subject .verbatim").last.text_content()


def check(page):
    """What must hold of every screen."""
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
    assert fits_width(page), page.url
    assert serious_violations(page) == [], page.url
