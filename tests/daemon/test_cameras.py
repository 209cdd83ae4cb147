import base64
import functools
import http.server
import threading
import urllib.error
import urllib.request
from urllib.parse import quote

import pytest

from rig.process import free_port, until
from support import RATE, noise, scene, write_scene

LOOP = scene("knock", "doorbell", lead_seconds=2.5, spacing_seconds=2.5)
PASSWORD = "p@ss#(w0rd)"


def test_g711_and_aac_streams_give_the_right_labels(rig, model):
    cameras, broker = rig.cameras().start(), rig.broker().start()
    subscriber = rig.subscriber(broker)
    cameras.publish("mulaw", LOOP, video=True)
    cameras.publish("alaw", LOOP, codec="pcm_alaw")
    cameras.publish("aac", LOOP, codec="aac", codec_rate=16_000)
    sources = {name: {"url": cameras.url(name)} for name in ("mulaw", "alaw", "aac")}
    sources["secure"] = {"url": cameras.url("aac", tls=True), "ca_file": cameras.certificate}
    rig.daemon(sources=sources, model=model, mqtt=broker.config).start()
    for name in sources:
        assert set(subscriber.labels(4, f"osard/box/{name}/event")[1:]) == {"knock", "doorbell"}
    assert "is reading from path 'mulaw', with TCP, 1 track (G711)" in cameras.out


def test_an_http_stream(rig, model, tmp_path):
    write_scene(tmp_path / "audio.wav", "whistle")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            daemon = rig.daemon(
                sources={"hall": {"url": f"http://127.0.0.1:{server.server_port}/audio.wav"}},
                model=model,
            ).start()
            assert daemon.events(1)[0]["event_type"] == "whistle"
        finally:
            server.shutdown()


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_a_camera_that_goes_and_returns(rig, fault):
    cameras, broker = rig.cameras().start(), rig.broker().start()
    subscriber = rig.subscriber(broker)
    cameras.publish("porch", noise(5))
    rig.daemon(sources={"porch": {"url": cameras.url("porch")}}, mqtt=broker.config).start()
    until(lambda: subscriber.latest("osard/box/porch/status") == "online")
    cameras.kill() if fault == "killed" else cameras.freeze()
    until(lambda: subscriber.latest("osard/box/porch/status") == "offline", 10)
    until(lambda: "127.0.0.1" in subscriber.latest("osard/box/porch/health"))
    cameras.start() if fault == "killed" else cameras.thaw()
    until(lambda: subscriber.latest("osard/box/porch/status") == "online", 10)


def fetched(url):
    try:
        with urllib.request.urlopen(url) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()


def test_each_fault_has_its_own_message_and_no_password_shows_anywhere(rig):
    cameras, broker = rig.cameras(password=PASSWORD).start(), rig.broker(password=PASSWORD).start()
    subscriber = rig.subscriber(broker)
    cameras.publish("good", LOOP, RATE)
    cameras.publish("mute", video=True)
    urls = {
        "good": (cameras.url("good"), None),
        "path": (cameras.url("nothing"), "has no stream at that path"),
        "host": (
            cameras.url("good").replace(str(cameras.port), str(free_port())),
            "is unreachable",
        ),
        "login": (
            cameras.url("good", password=PASSWORD + "x"),
            "refused the user name or password",
        ),
        "tls": (cameras.url("good", tls=True), "untrusted certificate"),
        "mute": (cameras.url("mute"), "has no audio"),
    }
    sources = {name: {"url": url} for name, (url, _) in urls.items()}
    daemon = rig.daemon(
        sources=sources, mqtt=broker.config | {"username": "osard", "password": PASSWORD}
    ).start()
    until(lambda: len(daemon.status()["problems"]) == 5 and "arriving" not in daemon.problems())
    for name, (_, message) in urls.items():
        assert (
            message in daemon.source(name)["problem"] if message else daemon.source(name)["online"]
        )
    assert subscriber.alerts(1)[0]["source"] == "good"

    texts = [" ".join(word for process in daemon.tree() for word in process.cmdline())]
    daemon.configure(sources=sources | {"good": {"url": cameras.url("other")}})
    runs = [
        daemon.cli(*words)
        for words in (
            ["reload"],
            ["check"],
            ["status"],
            ["status", "--json"],
            ["status", "--all"],
            ["events"],
        )
    ]
    assert [run.returncode for run in runs] == [0] * 6
    daemon.configure(sources={"raw": {"url": f"rtsp://viewer:{PASSWORD}@127.0.0.1/a"}})
    runs += [daemon.cli("reload"), daemon.cli("check")]
    assert "sources.raw.url: not a stream address" in runs[-1].stderr
    link = daemon.ask("console")["console"][0]
    texts += [fetched(link.replace("/?", f"/{page}?")) for page in ("", "metrics", "health")]
    texts += [run.stdout + run.stderr for run in runs] + [
        str(daemon.ask("live")),
        str(subscriber.messages),
        daemon.log,
        daemon.out,
    ]
    texts += [
        path.read_bytes().decode("latin-1") for path in daemon.state.rglob("*") if path.is_file()
    ]
    for form in (
        "w0rd",
        quote(PASSWORD, safe=""),
        base64.b64encode(f"viewer:{PASSWORD}".encode()).decode(),
    ):
        assert form not in "\n".join(texts)
