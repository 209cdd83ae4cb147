import time

from selenium.webdriver.common.keys import Keys

from osard.storage.files import locked
from osard.storage.journal import FILE_NAME, Delivery, Journal, Record
from rig.daemon import Pipe
from rig.process import until
from support import RATE, laid, tone

ALARM = "#sound-list [data-key=smoke_alarm]"


def test_switches_work_and_tell_the_truth_while_a_sound_is_being_learnt(rig, page, model):
    daemon = rig.daemon(model=model).start()
    page.open(daemon, "sounds")
    with locked(model):
        page.press("Forget", "[data-key=knock]")
        page.shows("#jobs", "Forgetting 'knock'")
        page.tick(f"{ALARM} [name=enabled]")
        until(lambda: page.each(f"{ALARM} [name=enabled]", "checked") == [False])
        page.go("live")
        page.tick("[name=listening]")
        until(lambda: page.each("[name=listening]", "checked") == [False])
        assert daemon.source()["state"] == "off"
        page.press("Cancel", "#jobs")
        page.shows("#message", "cancelled")
    sounds = {sound["label"]: sound["enabled"]["value"] for sound in daemon.ask("sounds")["sounds"]}
    assert (sounds["knock"], sounds["smoke_alarm"]) == (True, False)


def test_a_frozen_or_stopped_daemon_is_not_online_and_an_outage_leaves_a_trace(rig, page, tmp_path):
    daemon = rig.daemon(sources={"hall": {"pipe": tmp_path / "late"}}).start()
    page.open(daemon, "live")
    until(lambda: daemon.source()["outages"])
    rig.keep(Pipe(tmp_path / "late"))
    page.shows(".notes", "Away from")
    for stop in (daemon.freeze, daemon.kill):
        page.shows(".state", "online")
        stop()
        page.shows("#trouble", "osard cannot be reached")
        assert page.text(".state") == "unknown"
        if stop == daemon.freeze:
            daemon.thaw()
    page.tick("[name=listening]")
    page.shows("#message.error", "osard did not answer")
    assert page.each("[name=listening]", "checked") == [True]
    link = page.driver.current_url.partition("?")[0]
    daemon.start()
    page.driver.get(link)
    assert page.text("body") == "This needs the token; `osard console` prints the link."


def test_a_take_is_heard_first_and_a_closed_tab_teaches_nothing(rig, page):
    daemon = rig.daemon().start()
    page.open(daemon, "sounds")
    page.one("#new-sound option")
    page.one("#new-sound [name=label]").send_keys("bell", Keys.ENTER)
    page.refreshed()
    assert daemon.status()["jobs"] == []
    page.press("Record", "#new-sound")
    page.shows("#jobs", "at hall: make it now, ")
    page.driver.get("about:blank")
    heard = daemon.source()["audio_received_seconds"]
    until(lambda: daemon.source()["audio_received_seconds"] > heard + 2)
    daemon.hall.send(laid(daemon.hall.room[:RATE], (0.3, tone(0.5))))
    until(lambda: daemon.status()["takes"])
    assert (daemon.status()["model"], list(daemon.state.rglob("*.flac"))) == (None, [])
    page.open(daemon, "sounds")
    page.tick(".take .play")
    until(lambda: page.run("return player.currentTime > 0"))
    page.one("#new-sound [name=label]").send_keys("bell")
    page.press("Keep", ".take")
    page.shows("#message", "taught 'bell' from 1 clip")
    page.press("Forget", "[data-key=bell]")
    page.press("Erase for good", "#forgotten")
    page.press("Erase", "dialog")
    page.shows("#audio-held", "On disk: 0 clips")
    assert list(daemon.state.rglob("*.flac")) == []


def test_merges_corrections_and_undo_say_what_they_do(rig, page, model):
    daemon = rig.daemon(model=model).start()
    daemon.hall.play("knock", "whistle")
    daemon.events(2)
    page.open(daemon, "history")
    page.press("Correct", "#journal")
    page.one("dialog input").send_keys("Doorbell", Keys.ENTER)
    page.shows("#journal", "doorbell (corrected from whistle")
    page.press("False alert", "#journal li:last-child")
    page.shows("#journal", "ignored (corrected from knock")
    page.go("sounds")
    page.press("Rename", "[data-key=knock]")
    page.one("dialog input").send_keys("Whistle")
    page.shows("dialog", "whistle exists")
    page.press("Merge", "dialog")
    page.shows("#undo", "merged 'knock' into 'whistle'")
    page.one(f"{ALARM} [type=range]").send_keys(Keys.LEFT)
    page.shows(f"{ALARM} .effect", "more of them may pass")
    page.press("Apply", ALARM)
    page.press("Undo: set labels.smoke_alarm.threshold", "#sounds")
    page.shows("#undo", "merged")
    page.shows(ALARM, "0.50 (default)")


def test_ready_made_labels_are_listed_and_switched_on(rig, page, yamnet):
    daemon = rig.daemon(yamnet=yamnet).start()
    page.open(daemon, "sounds")
    accuracies = {row["label"]: row["accuracy"] for row in daemon.ask("sounds")["ready_made"]}
    assert all(accuracies.values())
    page.shows("#ready-made [data-key=dog_bark]", accuracies["dog_bark"])
    page.press("Switch on", "#ready-made [data-key=dog_bark]")
    page.one("#sound-list [data-key=dog_bark] [name=enabled]:checked")
    assert "dog_bark" in daemon.source()["labels"]
    assert all(label in page.text("#sounds") for label in accuracies)


def test_settling_is_shown_and_what_is_usual_is_erased(rig, page):
    daemon = rig.daemon().start()
    daemon.hall.play("knock", "doorbell")
    until(lambda: daemon.source()["settled"] > 0)
    assert "nothing is unusual there" in daemon.cli("status").stdout
    daemon.terminate()
    [learnt] = daemon.state.glob("usual/*")
    content = learnt.read_bytes()
    assert daemon.cli("erase-usual").returncode == 0
    assert not learnt.exists()
    learnt.write_bytes(content)
    page.open(daemon.start())
    page.shows("#settling", "hall: Still settling")
    page.go("live")
    page.press("Erase what is usual", ".usual")
    page.press("Erase", "dialog")
    page.shows("#message", "erased what is usual at hall")
    assert not learnt.exists()


def test_the_timeline_covers_every_match_and_filters_survive_a_reload(rig, page):
    daemon = rig.daemon()
    daemon.state.mkdir()
    journal = Journal(daemon.state / FILE_NAME)
    for number in range(300):
        label, at = "knock" if number % 2 else "cat", time.time() - 3600 * (300 - number)
        journal.add(Record(f"{number:x}", at, "hall", label, 0.9, -30, {}, 1, Delivery.DELIVERED))
    journal.close()
    page.resize(360, 740)
    page.open(daemon.start(), "history")
    page.shows("#timeline", "300 events")
    page.one("#filters [name=source] [value=hall]").click()
    page.one("#filters [name=label]").send_keys("knock", Keys.ENTER)
    page.shows("#timeline", "150 events")
    page.driver.refresh()
    page.shows("#timeline", "150 events")
    assert page.each("#filters [name]", "value") == ["knock", "hall", "", ""]
    assert min(page.each("[type=datetime-local]", "offsetWidth")) > 300
