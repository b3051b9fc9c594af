import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        give_up = pytest.fail if os.environ.get("INVTRAFFIC_REQUIRE_BROWSER") else pytest.skip
        give_up("put chromium on the PATH to test the report in a browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails on any console message, error, dialog or request."""
    context, troubles = browser.new_context(offline=True), []

    def open_page(file):
        address, page = file.resolve().as_uri(), context.new_page()

        def note_request(request):
            if request.url != address and not request.url.startswith("data:"):
                troubles.append(request.url)

        page.on("request", note_request)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        return page

    open_page.troubles = troubles
    yield open_page
    context.close()
    assert not troubles
