import os
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException

from rig.process import until
from support import need


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, daemon, name="inbox"):
        self.driver.get(f"{daemon.ask('console')['console'][0]}#{name}")

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return until(lambda: self.all(selector))[0]

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def shows(self, selector, text):
        until(lambda: text in self.text(selector))

    def each(self, selector, key):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e[arguments[1]])"
        return self.run(script, selector, key)

    def button(self, text, within):
        found = self.all(f"{within} button")
        return next((b for b in found if b.text.startswith(text) and b.is_enabled()), None)

    def press(self, text, within):
        self.click(lambda: self.button(text, within))

    def click(self, find):
        """In the middle of the window, clear of the tray."""

        def clicked():
            try:
                if element := find():
                    self.run("arguments[0].scrollIntoView({block: 'center'})", element)
                    element.click()
                return element
            except StaleElementReferenceException:
                return None

        until(clicked)

    def tick(self, selector):
        self.click(lambda: self.one(selector))

    def go(self, name):
        self.one(f'nav a[href^="#{name}"]').click()

    def refreshed(self):
        self.driver.execute_async_script("refresh().then(arguments[0])")

    def is_painted(self, selector):
        script = (
            "const c = arguments[0]; return new Set(c.getContext('2d').getImageData(0, 0, "
            "c.width, c.height).data).size"
        )
        return self.run(script, self.one(selector)) > 30

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


@pytest.fixture(scope="package")
def browser():
    need("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = (
        "--headless --disable-gpu --disable-background-networking --disable-component-update "
        "--no-first-run --window-size=1100,1400"
    )
    for flag in [
        *flags.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(browser, rig):
    """A window of its own, closed before the daemon is. No script may fail in it."""
    first = browser.current_window_handle
    browser.switch_to.new_window("window")
    browser.set_window_size(1100, 1400)
    yield Page(browser)
    faults = [entry for entry in browser.get_log("browser") if entry["source"] != "network"]
    for window in set(browser.window_handles) - {first}:
        browser.switch_to.window(window)
        browser.close()
    browser.switch_to.window(first)
    assert faults == []
