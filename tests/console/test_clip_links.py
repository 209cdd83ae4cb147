import io
import json
import socket
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import soundfile

from osard.config.schema import ConsoleConfig
from osard.config.validation import validate
from osard.console.app import create_app
from osard.console.links import ClipLinks
from osard.errors import UserError
from osard.storage.clips import Audio
from rig.daemon import patched
from rig.process import free_port, until
from support import RATE, tone


def fetch(url, **headers):
    try:
        with urlopen(Request(url, headers=headers)) as response:
            return response.status, response.read()
    except HTTPError as error:
        with error:
            return error.code, error.read()


def test_a_link_plays_its_own_clip_until_it_expires_or_is_erased(rig, model):
    root = f"http://127.0.0.1:{(port := free_port())}"
    daemon = rig.daemon(model=model, console={"port": port, "clip_url": root}).start()
    daemon.hall.play("knock", "whistle")
    until(lambda: daemon.out.count("\n") == 2)
    knock, whistle = map(json.loads, daemon.out.splitlines())
    link = knock["clip_url"]
    status, body = fetch(link)
    assert status == 200 and soundfile.info(io.BytesIO(body)).format == "WAV"
    assert 1.4 < soundfile.info(io.BytesIO(body)).duration < 2.2
    assert fetch(link, Range="bytes=0-3") == (206, b"RIFF")

    altered = [link[:-1], link + "%C3%A9", link.replace("expires=", "expires=9")]
    for other in [
        *altered,
        link.replace("expires=", "x="),
        link.replace(knock["id"], whistle["id"]),
    ]:
        assert fetch(other)[0] == 403
    path, _, query = link.partition("?")
    assert fetch(path)[0] == 401
    for elsewhere in ("/", f"/audio/{knock['id']}", f"/spectrogram/{knock['id']}", "/metrics"):
        assert fetch(f"{root}{elsewhere}?{query}")[0] == 401

    key = (daemon.state / "clip-links.key").read_text()
    assert fetch(ClipLinks(root, 60, key).link(knock["id"]))[0] == 200
    status, body = fetch(ClipLinks(root, -1, key).link(knock["id"]))
    assert status == 403 and b"expired" in body

    daemon.ask("erase", label="knock")
    assert (fetch(link)[0], fetch(whistle["clip_url"])[0]) == (404, 200)
    daemon.reload(clips={"memory_megabytes": 0})
    daemon.hall.play("whistle")
    assert "clip_url" not in daemon.events(3)[-1]


def test_there_are_no_links_until_an_address_is_named(rig):
    daemon = rig.daemon(console={"port": free_port(), "public_urls": ["https://box.example"]})
    daemon.start().hall.play("knock")
    assert "clip_url" not in daemon.events(1)[0]


def test_another_machine_gets_the_linked_clip_and_nothing_else():
    class Backend:
        def await_audio(self, event_id):
            return Audio(tone(1), RATE).to_flac()

    links = ClipLinks("", 60, "key")
    client = create_app(Backend(), ConsoleConfig(), "token", "other", links).test_client()
    paths = (links.link("ab"), ClipLinks("", 60, "guess").link("ab"), "/clip/ab.wav?token=token")
    answers = [client.get(path, environ_base={"REMOTE_ADDR": "192.0.2.1"}) for path in paths]
    assert [answer.status_code for answer in answers] == [200, 403, 403]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"clip_url": "box.local"}, "such as https://box.example"),
        ({"clip_url": "http://box.local", "enabled": False}, "the console serves the clips"),
        ({"clip_link_hours": 1}, "does nothing without clip_url"),
    ],
)
def test_settings_that_could_give_no_working_link_are_refused(keys, words):
    with pytest.raises(UserError, match=words):
        validate(ConsoleConfig, keys, "console")


def test_links_never_lead_to_a_port_that_another_program_has(rig):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        daemon = rig.daemon(console={"clip_url": f"http://127.0.0.1:{port}"})
        daemon.start(patched(f"import osard.console.access as a\na.DEFAULT_PORT = {port}"))
        assert f"the console cannot listen on 127.0.0.1:{port}" in daemon.problems()
