"""Network microphones, on real sockets."""

import socket
import threading
from contextlib import closing

import av
import numpy as np
import pytest

from osard.config.schema import Config
from osard.config.validation import validate
from osard.errors import UserError
from osard.sources import network
from osard.sources.source import Source
from rig.board import Board, free_udp_port, rtp_packet
from rig.process import free_port, until
from support import noise, scene

LOOP = scene("knock", "whistle", lead_seconds=2.5, spacing_seconds=2.5)


def keys(protocol, **more):
    port = free_port() if protocol == "tcp" else free_udp_port()
    return port, {protocol: f"127.0.0.1:{port}", "sender": "127.0.0.1"} | more


@pytest.fixture
def listen(monkeypatch):
    monkeypatch.setattr(network, "STALL_SECONDS", 1.0)
    sources = []

    def start(protocol, **more):
        port, values = keys(protocol, **more)
        config = validate(Config, {"sources": {"shed": values}}, "test").sources["shed"]
        sources.append(source := Source("shed", config, threading.Event()))
        source.start()
        until(lambda: source.fault)
        assert "nothing from" in source.fault
        return source, port

    yield start
    for source in sources:
        source.stop()
        source.join()


def test_microphones_that_lose_5_percent_of_their_packets(rig, model):
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    faults = {"udp": {"loss": 0.05}, "rtp": {"loss": 0.05, "swaps": 0.05}, "tcp": {}}
    places = {protocol: keys(protocol) for protocol in faults}
    sources = {protocol: values for protocol, (_, values) in places.items()}
    daemon = rig.daemon(sources=sources, model=model, mqtt=broker.config).start()
    for protocol, (port, _) in places.items():
        rig.keep(Board(protocol, port, LOOP, **faults[protocol]))
    for protocol in faults:
        assert subscriber.labels(4, f"osard/box/{protocol}/event")[:4] == ["knock", "whistle"] * 2
        source = daemon.source(protocol)
        lost = source["input_gap_seconds"]
        share = lost / (lost + source["audio_received_seconds"])
        assert share == 0 if protocol == "tcp" else 0.025 < share < 0.1
        assert source["online"]


@pytest.mark.parametrize(
    ("codec", "rate", "layout"),
    [
        ("pcm_s16be", 16_000, "mono"),
        ("pcm_s16be", 44_100, "mono"),
        ("pcm_s16be", 44_100, "stereo"),
        ("pcm_mulaw", 8000, "mono"),
        ("pcm_alaw", 8000, "mono"),
    ],
)
def test_rtp_from_ffmpeg_needs_no_settings(listen, codec, rate, layout):
    source, port = listen("rtp")
    wave = 0.3 * np.sin(np.arange(rate // 4) * 0.2)
    with av.open(f"rtp://127.0.0.1:{port}?rtcpport={port}", "w", format="rtp") as output:
        stream = output.add_stream(codec, rate=rate, layout=layout)
        pcm = np.repeat(wave * 32_768, 1 + (layout == "stereo")).astype("i2")
        frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    until(lambda: source.rings and source.rings[0].written == len(wave))
    assert source.rings[0].rate == rate
    assert source.rings[0].read(rate)[1] == pytest.approx(wave, abs=0.01)


@pytest.mark.parametrize("protocol", ["udp", "tcp", "rtp"])
def test_only_the_named_sender_is_heard(listen, rig, protocol):
    source, port = listen(protocol, sender="127.0.0.2")
    rig.keep(Board(protocol, port, np.full(100, 0.5)))
    until(lambda: "127.0.0.1 sends to it and is ignored" in source.fault)
    assert not source.rings
    rig.keep(Board(protocol, port, np.full(100, -0.25), host="127.0.0.2"))
    until(lambda: source.rings and source.rings[0].waiting > 8000)
    assert source.rings[0].read(8000)[1] == pytest.approx(-0.25, abs=0.001)


def test_only_the_named_address_is_opened_and_stopping_frees_it(listen):
    source, port = listen("udp", sender="localhost")
    with socket.socket(type=socket.SOCK_DGRAM) as beside:
        beside.bind(("127.0.0.2", port))
    with socket.socket(type=socket.SOCK_DGRAM) as same:
        with pytest.raises(OSError, match="in use"):
            same.bind(("127.0.0.1", port))
        source.stop()
        source.join()
        same.bind(("127.0.0.1", port))
        second = Source("shed", source.config, threading.Event())
        second.start()
        assert "a free port" in until(lambda: second.fault)
        second.stop()


def test_a_board_that_restarts_replaces_its_dead_connection(listen, rig, monkeypatch):
    monkeypatch.setattr(network, "TCP_PATIENCE_SECONDS", 600)
    source, port = listen("tcp")
    with socket.create_connection(("127.0.0.1", port)) as dead:
        dead.sendall(b"\x00\x40" * 100 + b"\x00")  # it dies within a sample
        until(lambda: source.rings and source.rings[0].waiting == 100)
        source.rings[0].read(100)
        rig.keep(Board("tcp", port, np.full(100, -0.25)))
        until(lambda: source.rings[0].waiting)
    lost, block = source.rings[0].read(100)
    assert lost and block == pytest.approx(-0.25, abs=0.001)


def test_a_wrong_rate_is_reported(listen, monkeypatch):
    monkeypatch.setattr(network, "PACE_SECONDS", 1)
    source, port = listen("udp")
    for rate, word in ((48_000, "too much"), (8000, "too little")):
        with closing(Board("udp", port, noise(1), rate=rate)):
            until(lambda word=word: source.connection and word in str(source.connection.warning))


@pytest.mark.parametrize(
    ("protocol", "datagrams", "message"),
    [
        ("rtp", [np.random.default_rng(n).bytes(640) for n in range(60)], "write `udp` in place"),
        ("rtp", [rtp_packet(n, 0, bytes(160), 9) for n in (1, 2)], "have it send L16 or G.711"),
        ("udp", [bytes(641)], "end within a sample"),
    ],
    ids=["bare", "G.722", "odd"],
)
def test_packets_of_another_kind_are_named(listen, protocol, datagrams, message):
    source, port = listen(protocol)
    with socket.socket(type=socket.SOCK_DGRAM) as board:
        for content in datagrams:
            board.sendto(content, ("127.0.0.1", port))
    until(lambda: message in source.fault)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"a": {"udp": "5004", "sender": "board"}}, "a.udp: write this machine's IP address"),
        ({"a": {"tcp": "127.0.0.1:70000", "sender": "board"}}, "a.tcp: write this machine's"),
        ({"a": {"rtp": "127.0.0.1:5004"}}, "a.sender: give the microphone's IP address"),
        ({"a": {"rtp": "[::1]:5004", "sender": "0.0.0.0"}}, "a.sender: give the microphone's"),
        ({"a": {"rtp": "[::1]:5004", "sender": "10.0.0.0/8"}}, "a.sender: give the microphone's"),
        ({"a": {"device": "x", "sender": "board"}}, "applies only to a udp or tcp or rtp source"),
        (
            {name: {name: "127.0.0.1:5004", "sender": "board"} for name in ("udp", "rtp")},
            "sources.rtp: udp has port 5004",
        ),
    ],
)
def test_bad_settings_are_refused_with_a_remedy(sources, message):
    with pytest.raises(UserError, match=message):
        validate(Config, {"sources": sources}, "test")
