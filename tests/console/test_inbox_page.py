from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

from osard.storage.files import locked
from rig.process import until

NAME, TICKS = ".group [name=label]", ".group [type=checkbox]"


def waiting(daemon):
    return [event["id"] for group in daemon.ask("groups")["groups"] for event in group["events"]]


def heard(rig, page, *names, **config):
    daemon = rig.daemon(**config).start()
    daemon.hall.play(*names)
    events = [event["id"] for event in daemon.events(len(names))]
    page.open(daemon)
    until(lambda: len(page.all(TICKS)) == len(names))
    return daemon, events


def test_a_double_click_dismisses_only_the_ticked_sounds_of_one_group_and_is_undone(rig, page):
    daemon, events = heard(rig, page, "doorbell", "knock", "knock")
    page.tick(TICKS)
    ActionChains(page.driver).double_click(page.button("Dismiss", ".group")).perform()
    page.shows("#message", "dismissed 1 sound")
    assert sorted(waiting(daemon)) == sorted(events[:2])
    page.press("Undo", "#message")
    page.shows("#message", "undid")
    assert all(event["has_audio"] for event in daemon.events())
    assert sorted(waiting(daemon)) == sorted(events)


def test_nothing_moves_under_the_pointer(rig, page):
    daemon, events = heard(rig, page, "doorbell", "knock")
    last = page.button("Dismiss", ".group:last-child")
    ActionChains(page.driver).move_to_element(last).perform()
    place = last.rect
    daemon.ask("dismiss", events=events[1:])
    daemon.hall.play("rattle", "doorbell")
    until(lambda: len(page.all(TICKS)) == 4)
    assert "have left the inbox" in page.text(".group")
    assert last.rect == place
    ActionChains(page.driver).move_to_element(page.one("h1")).perform()
    until(lambda: len(page.all(TICKS)) == 3)


def test_only_what_was_seen_and_ticked_is_taught(rig, page):
    daemon, events = heard(rig, page, "knock", "knock", "knock")
    page.tick(TICKS)
    ActionChains(page.driver).move_to_element(page.one("h1")).perform()
    daemon.ask("split", events=events[:2])
    until(lambda: len(page.all(".group")) == 2)
    assert page.each(f"{TICKS}:not(:checked)", "name") == events[:1]
    for field in page.all(NAME):
        field.send_keys("kno")
    daemon.hall.play("knock")
    late = daemon.events(4)[3]["id"]
    until(lambda: sorted(page.each(f"{TICKS}:not(:checked)", "name")) == sorted([events[0], late]))
    page.one(f".group:has([name='{events[1]}']) [name=label]").send_keys("ck", Keys.ENTER)
    page.shows("#message", "taught 'knock' from 1 clip.\nIt is heard ")
    assert set(waiting(daemon)) == {events[0], events[2], late}
    assert page.run("return byId('inbox').contains(document.activeElement)")


def test_a_second_tab_sees_the_work_and_cannot_do_the_opposite(rig, page, model):
    daemon, _ = heard(rig, page, "rattle", model=model)
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("window")
    page.open(daemon)
    page.one(TICKS)
    page.run("pages.inbox.update = async () => {}")
    page.refreshed()
    second = page.driver.current_window_handle
    with locked(model):
        page.driver.switch_to.window(first)
        page.one(NAME).send_keys("keys", Keys.ENTER)
        page.driver.switch_to.window(second)
        page.shows("#jobs", "Teaching 'keys': working")
        page.press("Dismiss", ".group")
        page.shows("#message.error", "already teaching 'keys'")
    until(lambda: "keys" in daemon.status()["model"]["labels"] and not waiting(daemon))
    page.press("Ignore", ".group")
    page.shows("#message.error", "no longer waiting")
    x, y = (page.one("#message span").rect[key] + 5 for key in "xy")
    assert page.run(f"return byId('message').contains(document.elementFromPoint({x}, {y}))")


def test_after_a_restart_a_group_says_why_it_is_silent_and_can_be_ignored(rig, page):
    daemon, _ = heard(rig, page, "doorbell", "doorbell")
    daemon.terminate()
    daemon.start()
    page.shows(".group", "clips.keep would keep it")
    page.one(NAME).send_keys("bell", Keys.ENTER)
    page.shows("#message.error", "no audio is held for that group")
    page.press("Ignore", ".group")
    page.shows("#message", "ignored that group")
    page.go("sounds")
    page.press("Stop ignoring", "#ignored")
    until(lambda: len(waiting(daemon)) == 2)
