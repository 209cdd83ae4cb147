import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys

from osard.generated.rooms import room_response
from osard.sources.decoding import read_clip
from rig.process import until
from support import RATE, laid, need, shared, write_clips

MARKUP = "<img src=x onerror=alert(1)>"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return until(lambda: self.all(selector))[0]

    def shows(self, selector, text):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        until(lambda: text in self.driver.execute_script(script, selector))

    def press(self, text, within):
        next(
            button
            for button in self.one(within).find_elements("tag name", "button")
            if button.text == text
        ).click()

    def go(self, name):
        self.one(f'nav a[href="#{name}"]').click()

    def is_painted(self, selector):
        script = (
            "const c = arguments[0]; return new Set(c.getContext('2d').getImageData(0, 0, "
            "c.width, c.height).data).size"
        )
        return self.driver.execute_script(script, self.one(selector)) > 30


@pytest.fixture
def page():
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
        yield Page(driver)
        assert driver.get_log("browser") == []


def test_the_doorbell_story(rig, page, yamnet):
    """An office telephone stands in for the bell, at four levels over different stretches of noise."""
    bell = read_clip(min(shared("data/office/phone").iterdir())).at(RATE)
    knock = read_clip(min(shared("data/office/knock").iterdir())).at(RATE)
    room = room_response(RATE, np.random.default_rng(0))
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    daemon = rig.daemon(mqtt=broker.config, yamnet=yamnet).start()

    def sound(clip, peak):
        heard = np.convolve(clip, room)
        daemon.hall.send(
            laid(daemon.hall.room[: 8 * RATE], (2 + 5 * peak, heard * peak / np.abs(heard).max()))
        )

    for peak in (0.2, 0.1, 0.15):
        sound(bell, peak)
    daemon.events(3)
    page.driver.get(daemon.cli("console").stdout.strip())
    page.shows("#groups", "Heard 3 times")
    assert (len(page.all(".group")), len(page.all(".group .play"))) == (1, 3)
    until(lambda: page.is_painted(".group canvas"))
    page.one(".play").send_keys(Keys.ENTER)
    until(lambda: page.driver.execute_script("return player.currentTime > 0"))
    page.one(".group [name=label]").send_keys("doorbell", Keys.ENTER)
    page.shows("#message", "taught 'doorbell' from 3 clips")
    page.shows("#inbox", "Nothing yet")
    sound(bell, 0.05)
    sound(knock, 0.2)
    assert subscriber.labels(5)[3:] == ["doorbell", "unknown"]
    assert daemon.source()["audio_dropped_seconds"] == 0


@pytest.mark.parametrize("action", ["Teach", "Dismiss"])
def test_a_card_acts_on_the_sounds_that_it_shows(rig, page, action):
    daemon = rig.daemon().start()
    daemon.hall.play("knock", "knock")
    daemon.events(2)
    page.driver.get(daemon.ask("console")["console"][0])
    until(lambda: len(page.all(".group .play")) == 2)
    page.driver.execute_script("pages.inbox.update = async () => {}")
    daemon.hall.play("knock")
    daemon.events(3)
    [group] = daemon.ask("groups")["groups"]
    page.one(".group [name=label]").send_keys("knock")
    page.press(action, ".group")
    page.shows("#message", "Done")
    [left] = daemon.ask("groups")["groups"]
    assert [event["id"] for event in left["events"]] == [group["events"][2]["id"]]


def test_an_unticked_sound_is_never_taught(rig, page):
    daemon = rig.daemon(clips={"memory_megabytes": 0.1}).start()
    daemon.hall.play("knock", "knock")
    daemon.events(2)
    page.driver.get(daemon.ask("console")["console"][0])
    until(lambda: page.all(".group .clip:first-child .no-audio") and page.all(".group .play"))
    page.all(".group [type=checkbox]")[1].click()
    page.one(".group [name=label]").send_keys("knock", Keys.ENTER)
    page.shows("#message", "no audio is held")
    assert daemon.ask("sounds")["model"] is None
    assert len(page.driver.get_log("browser")) == 1  # the refusal


def test_the_other_pages(rig, page, model, tmp_path):
    daemon = rig.daemon(model=model).start()
    daemon.hall.play("knock", "rattle", "rattle", "knock")
    daemon.events(4)
    page.driver.get(daemon.ask("console")["console"][0])
    page.one(".group [type=checkbox]").click()
    page.press("Split", ".group")
    until(lambda: len(page.all(".group")) == 2)

    page.go("live")
    page.shows("#sources", "noise floor")
    page.shows("#verdicts", "under its threshold of 0.50")
    daemon.hall.send(daemon.hall.room[:RATE] * 1.5)
    until(lambda: page.is_painted(".waterfall"))

    page.go("sounds")
    page.one("[data-key=knock] [type=range]").send_keys(Keys.END)
    page.shows("[data-key=knock] .effect", "2 would have been unknown")
    page.press("Apply", "[data-key=knock]")
    page.shows("[data-key=knock]", "1.00 (changed live)")
    page.one("#new-sound [name=label]").send_keys(MARKUP)
    files = (write_clips(tmp_path / "clips", "rattle") / "rattle").iterdir()
    page.one("#new-sound [type=file]").send_keys("\n".join(map(str, files)))
    page.shows("#sound-list", MARKUP)
    daemon.hall.play("rattle")
    daemon.events(5)

    page.go("history")
    page.shows("#timeline", MARKUP)
    assert (len(page.all("#journal li")), page.all("img")) == (5, [])
    page.one("#filters [name=label]").send_keys("knock", Keys.ENTER)
    until(lambda: len(page.all("#journal li")) == 2)

    page.driver.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False},
    )
    for name in ("inbox", "live", "history", "sounds"):
        page.go(name)
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
    page.one("#undo").click()
    page.shows("#message", "undid")
