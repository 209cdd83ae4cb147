import functools
import http.server
import os
import pty
import subprocess
import threading

import pytest

from osard.backbone.files import user_file
from osard.cli.client import socket_of
from osard.config import installed, places
from rig.daemon import OSARD
from support import shared, write_clips, write_scene


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train missing --model m", "missing: cannot be read as a folder"),
        ("train clips/knock --model m", "has no label"),
        ("train clips --model m --method embedding", "osard fetch"),
        ("train clips --model m --method evm --features mfc", "did you mean 'mfcc'"),
        ("train clips --model m --window hann", "no effect on the spectral method"),
        ("train clips --model clips/knock/knock-0.flac", "cannot write the model"),
        ("detect missing.wav", "missing.wav: cannot be read"),
        ("detect clips/knock/knock-0.flac --model clips", "there is no model in clips"),
        ("detect clips/knock/knock-0.flac --listen knock", "osard fetch"),
        ("teach a/b clips/knock", "MQTT topic"),
        ("forget knock --model clips", "nothing has been taught"),
        ("evaluate clips --known 3 --unknown 3", "the clips hold 1"),
        ("evaluate clips --protocol thesis --incremental", "no effect with --incremental"),
        ("train clips --model m --variant paper", "no effect on the spectral method"),
        ("check --config missing.yaml", "missing.yaml: cannot be read"),
        ("reload", "osard is not running"),
        ("events --since yesterday", "write a time such as"),
        ("push --model clips", "shared key"),
    ],
)
def test_a_mistake_gets_one_message(osard, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    write_clips(tmp_path / "clips", "knock", count=2)
    assert message in osard(*words.split(), fails=True)


def test_detect_draws_a_table_on_a_terminal(pristine_model, tmp_path):
    ours, theirs = pty.openpty()
    subprocess.run(
        [*OSARD, "detect", write_scene(tmp_path / "a.wav", "knock"), "--model", pristine_model],
        stdout=theirs,
        check=True,
    )
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        _, heading, row = terminal.read(1000).decode().splitlines()
    assert (heading.split()[0], row.split()[-1]) == ("start", "knock")


def test_fetch_checks_the_hash_and_stores_the_file(osard, tmp_path):
    (tmp_path / "yamnet.tflite").symlink_to(shared("models/yamnet.tflite"))
    (tmp_path / "other").write_bytes(b"something else")
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0),
        functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path),
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        root = f"http://127.0.0.1:{server.server_port}"
        try:
            assert "hash differs" in osard("fetch", "--url", f"{root}/other", fails=True)
            assert "cannot download" in osard("fetch", "--url", f"{root}/missing", fails=True)
            assert not user_file().exists()
            assert "is now in" in osard("fetch", "--url", f"{root}/yamnet.tflite")
        finally:
            server.shutdown()
    assert "is already in" in osard("fetch", "--url", f"{root}/yamnet.tflite")
    del os.environ["OSARD_YAMNET"]
    assert "smoke_alarm, co_alarm, glass_break" in osard("check")


def test_without_litert_the_default_method_is_spectral(osard, yamnet, tmp_path, monkeypatch):
    monkeypatch.setattr("osard.backbone.litert.available", lambda: False)
    assert "spectral" in osard(
        "train", write_clips(tmp_path / "clips", "knock", count=1), "--model", tmp_path / "m"
    )
    assert "32-bit" in osard("detect", "a.wav", "--listen", "knock", fails=True)


def test_a_command_for_another_configuration_never_reaches_the_service(tmp_path, monkeypatch):
    places.SERVICE_SOCKET.parent.mkdir()
    monkeypatch.setattr(installed, "CONFIG", tmp_path / "service.yaml")
    for path in (installed.CONFIG, other := tmp_path / "other.yaml"):
        path.write_text("name: box")
    assert socket_of(None) == socket_of(installed.CONFIG) == places.SERVICE_SOCKET
    assert socket_of(other) == places.default_state_dir() / "control.sock"


def test_the_consoles_link_says_how_to_open_it_elsewhere(rig):
    daemon = rig.daemon().start()
    port, said = daemon.config["console"]["port"], daemon.cli("console")
    assert said.stdout.startswith(f"http://127.0.0.1:{port}/") and said.stdout.count("\n") == 1
    assert f"ssh -L {port}:127.0.0.1:{port} " in said.stderr
