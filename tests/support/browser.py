"""Real Chromium for the pages. A page that logs an error, breaks its CSP or calls out fails its test."""

import contextlib
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from support.common import DEADLINE_S

expect.set_options(timeout=DEADLINE_S * 1000)

_TABS_MAX = 100
_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find_chromium():
    return next(filter(None, map(shutil.which, filter(None, (os.environ.get("CHROMIUM"), *_NAMES)))), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-quic"])


@contextlib.contextmanager
def watched_page(browser, timezone_id="UTC", **options):
    with browser.new_context(locale="en-US", timezone_id=timezone_id, **options) as context:
        page, wrong = context.new_page(), []
        page.set_default_timeout(DEADLINE_S * 1000)
        page.urls = []
        page.on("pageerror", lambda error: wrong.append(str(error)))
        page.on("dialog", lambda dialog: wrong.append(f"a dialog: {dialog.message}"))
        page.on("console", lambda note: "Content Security Policy" in note.text and wrong.append(note.text))
        page.on("request", lambda request: page.urls.append(request.url))
        yield page
        assert wrong == []
        assert [url for url in page.urls if not url.startswith(("http://127.0.0.1:", "file:", "data:"))] == []


def copy_by_keyboard(page, command):
    """Tab to a command's button and press it. Returns what is then pasted in another tab."""
    button = command.locator("xpath=following-sibling::button")
    expect(button).to_be_visible()
    for _ in range(_TABS_MAX):
        page.keyboard.press("Tab")
        if button.evaluate("button => button === document.activeElement"):
            break
    expect(button).to_be_focused()
    page.keyboard.press("Enter")
    expect(button).to_have_text("Copied")
    with page.context.new_page() as other:
        other.set_content("<textarea></textarea>")
        other.locator("textarea").press("ControlOrMeta+V")
        return other.locator("textarea").input_value()


def select(locator, text):
    """Select the first place where the text stands in an element, as a reader would."""
    expect(locator).to_contain_text(text)
    script = """(element, text) => {
        const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
        while (nodes.nextNode() && !nodes.currentNode.data.includes(text));
        const node = nodes.currentNode, at = node.data.indexOf(text);
        getSelection().setBaseAndExtent(node, at, node, at + text.length);
    }"""
    locator.evaluate(script, text)


def selected(page):
    return page.evaluate("getSelection().toString()")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
