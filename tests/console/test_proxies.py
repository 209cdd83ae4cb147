"""The console behind Home Assistant's ingress, under a path prefix, and on a container's network."""

import pytest

from osard.config.schema import ConsoleConfig
from osard.console.app import create_app
from rig.process import free_port, until
from rig.supervisor import INGRESS_ADDRESS, INGRESS_PATH, Supervisor


def test_teaching_in_home_assistants_frame(rig, page):
    port = free_port()
    daemon = rig.daemon(console={"port": port, "ingress_from": INGRESS_ADDRESS}).start()
    daemon.hall.play(*["doorbell"] * 3)
    page.driver.get(f"{rig.keep(Supervisor(port)).url}/panel")
    page.driver.switch_to.frame(0)
    page.shows("#groups", "Heard 3 times")
    until(lambda: page.is_painted(".group canvas"))
    page.tick(".play")
    until(lambda: page.run("return player.currentTime > 0"))
    page.one(".group [name=label]").send_keys("doorbell\n")
    page.shows("#message", "taught 'doorbell' from 3 clips")


def test_a_proxy_may_have_a_path_prefix(rig, page):
    port = free_port()
    root = rig.keep(Supervisor(port)).url + INGRESS_PATH  # here a proxy like any other
    daemon = rig.daemon(console={"port": port, "public_urls": [root]}).start()
    page.driver.get(f"{root}/")
    page.shows("body", "needs the token")
    page.driver.get(daemon.ask("console")["console"][1] + "#live")
    assert page.driver.current_url.startswith(f"{root}/?token=")
    page.shows("#sources", "hall")


@pytest.mark.parametrize(
    ("visitor", "method", "path", "status"),
    [
        ("192.0.2.2", "GET", "/", 200),
        ("192.0.2.2", "POST", "/api", 401),
        ("192.0.2.3", "GET", "/?token=secret", 403),
        ("198.51.100.1", "GET", "/", 401),
        ("198.51.100.1", "GET", "/?token=secret", 200),
    ],
)
def test_who_is_let_in(visitor, method, path, status):
    settings = ConsoleConfig(ingress_from="192.0.2.2", allow_from=["198.51.100.0/24"])
    client = create_app(None, settings, "secret", "metrics").test_client()
    claim = {"X-Forwarded-For": "192.0.2.2", "X-Ingress-Path": INGRESS_PATH}
    response = client.open(
        path, method=method, headers=claim, environ_base={"REMOTE_ADDR": visitor}
    )
    assert response.status_code == status
    may_be_framed = response.content_security_policy.frame_ancestors == "'self'"
    assert may_be_framed == (visitor == "192.0.2.2")
