import numpy as np
from selenium.webdriver.common.keys import Keys

from osard.generated.rooms import room_response
from osard.sources.decoding import read_clip
from rig.process import until
from support import RATE, laid, shared, write_clips

MARKUP = "<img src=x onerror=alert(1)>"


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
    until(lambda: page.run("return player.currentTime > 0"))
    page.one(".group [name=label]").send_keys("doorbell", Keys.ENTER)
    page.shows("#message", "taught 'doorbell' from 3 clips")
    page.shows("#inbox", "Nothing yet")
    sound(bell, 0.05)
    sound(knock, 0.2)
    assert subscriber.labels(5)[3:] == ["doorbell", "unknown"]
    assert daemon.source()["audio_dropped_seconds"] == 0


def test_the_other_pages(rig, page, model, tmp_path):
    daemon = rig.daemon(model=model).start()
    daemon.hall.play("knock", "rattle", "rattle", "knock")
    daemon.events(4)
    page.open(daemon)
    page.tick(".group [type=checkbox]")
    page.press("Split", ".group")
    until(lambda: len(page.all(".group")) == 2)

    page.go("live")
    page.shows("#sources", "noise floor")
    page.shows("#verdicts", "under its threshold of 0.50")
    daemon.hall.send(daemon.hall.room[:RATE] * 1.5)
    until(lambda: page.is_painted(".waterfall"))

    page.go("sounds")
    page.one("[data-key=knock] [type=range]").send_keys(Keys.END)
    page.shows("[data-key=knock] .effect", "2 would not have been raised")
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

    page.resize(360, 740)
    for name in ("inbox", "live", "history", "sounds"):
        page.go(name)
        assert page.run("return document.documentElement.scrollWidth") <= 360
    page.press("Undo", "#sounds")
    page.shows("#message", "undid")
