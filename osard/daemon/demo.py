"""The real daemon on generated sounds, between an embedded broker and a subscriber."""

import asyncio
import json
import logging
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from osard.config.schema import MqttConfig
from osard.errors import UserError, missing_extra
from osard.generated import synthetic
from osard.outputs.broker import Login, Session
from osard.recognisers.recipe import Recipe
from osard.storage.clips import Audio
from osard.teaching.examples import Example
from osard.teaching.teacher import Teacher

TAUGHT = ("doorbell", "knock", "whistle")
PLAYED = ("knock", "doorbell", "rattle", "whistle")
CLIPS_PER_SOUND = 4
PATIENCE_SECONDS = 30


def start_broker() -> int:
    try:
        from amqtt.broker import Broker
    except ImportError:
        raise missing_extra("the demo's broker", "demo") from None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    started = threading.Event()

    async def serve() -> None:
        listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        await Broker({"listeners": listeners, "plugins": plugins}).start()
        started.set()
        await asyncio.Event().wait()

    logging.disable()
    warnings.simplefilter("ignore")
    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    started.wait(PATIENCE_SECONDS)
    return port


def prepare_folder(folder: Path, port: int) -> Path:
    rng = np.random.default_rng(0)
    examples = [
        Example(name, name, "", Audio(synthetic.sound(name, rng), synthetic.RATE).to_flac())
        for name in TAUGHT * CLIPS_PER_SOUND
    ]
    Teacher(folder / "model", None).train(examples, Recipe("spectral"))
    soundfile.write(folder / "hall.wav", synthetic.scene(PLAYED, rng), synthetic.RATE)
    config = {
        "name": "demo",
        "state_dir": "state",
        "control_socket": "control.sock",
        "model": "model",
        "sources": {"hall": {"file": "hall.wav", "speed": 1.5}},
        "listen": [],
        "console": {"enabled": False},
        "mqtt": {"host": "127.0.0.1", "port": port, "discovery": False},
    }
    (folder / "osard.yaml").write_text(json.dumps(config))
    return folder / "osard.yaml"


def run_demo(say: Callable[[str], None]) -> None:
    port = start_broker()
    say(
        f"Every sound here is synthetic. Teaching {', '.join(TAUGHT)} from {CLIPS_PER_SOUND} "
        "clips each..."
    )
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    subscriber = Session(Login.read(MqttConfig(host="127.0.0.1", port=port)), messages.put)
    subscriber.open()
    subscriber.client.subscribe(
        [(f"osard/demo/{topic}", 0) for topic in ("status", "+/event/#", "+/sound/+")]
    )
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            "-m",
            "osard",
            "run",
            "--config",
            str(prepare_folder(Path(scratch), port)),
        ]
        say(f"Playing {', '.join(PLAYED)} to the daemon. The rattle was never taught.")
        say(f"A subscriber on 127.0.0.1:{port} receives:\n")
        environment = {key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"}
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=environment
        ) as daemon:
            try:
                _print_until_offline(messages, say)
            except queue.Empty:
                daemon.kill()
                raise UserError(f"the daemon fell silent:\n{daemon.communicate()[1]}") from None
            finally:
                daemon.terminate()
    subscriber.close()
    say(
        "\nNext: `osard run` listens to your microphone, and `osard console` opens the page "
        "where you teach it."
    )


def _print_until_offline(messages: "queue.SimpleQueue[Any]", say: Callable[[str], None]) -> None:
    sounding = set()
    while True:
        message = messages.get(timeout=PATIENCE_SECONDS)
        topic, payload = message.topic, message.payload.decode()
        if payload == "ON":
            sounding.add(topic)
        if payload != "OFF" or topic in sounding:  # every sensor starts with an OFF
            say(f"{topic} {payload}")
        if payload == "offline":
            return
