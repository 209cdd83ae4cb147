import io
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from urllib.request import urlopen

import numpy as np
import pytest
import soundfile

from osard.generated import devices
from rig.process import Program, free_port, until
from support import RATE, ROOT, laid, noise, tone, write_clips

EVENT, KNOCK, UNKNOWN = (
    "event.box_hall_sound",
    "binary_sensor.box_hall_knock",
    "binary_sensor.box_hall_unknown",
)
THRESHOLD = "number.box_hall_knock_threshold"
# Runs the script that follows it, in a Home Assistant whose `notify.phone` prints what it is sent.
WITH_A_PHONE = """
import json, runpy, sys
from homeassistant.core import HomeAssistant, callback

async def start(hass, start=HomeAssistant.async_start):
    show = callback(lambda call: print(json.dumps({"notified": dict(call.data)}), flush=True))
    hass.services.async_register("notify", "phone", show)
    await start(hass)

HomeAssistant.async_start = start
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class HomeAssistant(Program):
    def start(self, broker, **inputs):
        inputs = {"source": EVENT, "sounds": ["knock", "unknown", "rattle"]} | inputs
        blueprint = ROOT / "configs/integrations/home-assistant-blueprint.yaml"
        self._earlier = len(self.lines()) if self.process else 0
        command = [
            os.environ["HOME_ASSISTANT_PYTHON"],
            "-P",
            "-c",
            WITH_A_PHONE,
            ROOT / "tools/rig/home_assistant.py",
            broker.port,
            self.folder,
            blueprint,
            json.dumps(inputs),
        ]
        self.spawn(command, stdin=subprocess.PIPE)

        def has_started():
            assert self.process.poll() is None, self.log
            return {"started": True} in self.lines()[self._earlier :]

        until(has_started, 120)

    def stop(self):
        self.process.communicate(timeout=60)

    def lines(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]

    def states(self):
        latest = {
            line["entity"]: line["state"]
            for line in self.lines()[self._earlier :]
            if "entity" in line
        }
        return {
            entity: state
            for entity, state in latest.items()
            if state is not None and "box_hall" in entity
        }

    def wait(self, entity, state):
        until(lambda: self.states().get(entity) == state, 60)

    def heard(self, count):
        """What the blueprint's automation has run for."""
        until(lambda: sum("heard" in line for line in self.lines()) >= count)
        return [line["heard"] for line in self.lines() if "heard" in line]

    def call(self, domain, service, **data):
        self.process.stdin.write(json.dumps([domain, service, data]).encode() + b"\n")
        self.process.stdin.flush()


pytestmark = pytest.mark.skipif(
    "HOME_ASSISTANT_PYTHON" not in os.environ,
    reason="needs Home Assistant's Python in HOME_ASSISTANT_PYTHON",
)


def test_life_with_home_assistant(rig, osard, model, tmp_path):
    broker = rig.broker().start()
    daemon = rig.daemon(model=model, mqtt=broker.config | {"commands": True}).start()
    hub = rig.keep(HomeAssistant(tmp_path / "hub"))
    hub.start(broker)
    hub.wait(KNOCK, "off")
    hub.wait("binary_sensor.box_hall_problem", "off")
    hub.wait("switch.box_hall_listening", "on")
    until(lambda: hub.states().get("sensor.box_hall_noise_floor", "").startswith("-"))
    assert len(hub.states()) == 7 + 7 + 7 + 5

    daemon.hall.play("knock", "rattle")
    assert hub.heard(2) == ["knock", "unknown"]
    assert {"on", "off"} <= {line["state"] for line in hub.lines() if line.get("entity") == KNOCK}
    hub.call("number", "set_value", entity_id=THRESHOLD, value=1)
    hub.wait(THRESHOLD, "1")
    daemon.hall.play("knock")
    assert hub.heard(3)[-1] == "unknown"
    hub.call("switch", "turn_off", entity_id="switch.box_hall_whistle_alerts")
    hub.wait("switch.box_hall_whistle_alerts", "off")

    daemon.cli("teach", "rattle", write_clips(tmp_path / "clips", "rattle"))
    daemon.hall.play("whistle", "rattle")
    assert hub.heard(4)[-1] == "rattle"
    assert daemon.events(5)[-2]["delivery"] == "withheld"
    hub.wait("binary_sensor.box_hall_rattle", "off")
    daemon.ask("forget", label="rattle")
    hub.wait("binary_sensor.box_hall_rattle", None)
    daemon.terminate()
    osard("forget", "doorbell", "--model", model)
    daemon.start()
    hub.wait("binary_sensor.box_hall_doorbell", None)

    until((daemon.state / "hub-seen").exists)
    room, daemon.hall.room = daemon.hall.room, tone(1)
    daemon.hall.send(laid(noise(5), (2, tone(3))))
    hub.wait(UNKNOWN, "on")
    broker.kill()
    hub.wait(UNKNOWN, "unavailable")
    daemon.hall.room = room
    daemon.events(6)
    daemon.hall.play("knock")
    daemon.events(7)
    hub.freeze()  # so that osard is certain to be back first
    broker.start()
    until(lambda: daemon.status()["broker_connected"])
    hub.thaw()
    hub.heard(6)
    hub.wait(UNKNOWN, "off")

    hub.stop()
    daemon.ask("forget", label="whistle")
    hub.start(broker)
    hub.wait(UNKNOWN, "off")
    hub.wait(THRESHOLD, "1")
    until(lambda: hub.states().get("binary_sensor.box_hall_whistle") is None)
    daemon.hall.play("rattle")
    assert hub.heard(7) == ["knock", "unknown", "unknown", "rattle", *["unknown"] * 3]
    assert "Invalid" not in hub.log


def test_a_washers_tune_reaches_a_phone_with_a_clip_that_plays(rig, tmp_path):
    notes = (880, 1175, 1319, 1760, 1319, 1175, 988, 1480)
    tune = 0.1 * devices.notes([(hertz, 0.25, 0.05) for hertz in notes]).astype("f4")
    soundfile.write(tmp_path / "tune.wav", laid(noise(5), (1, tune)), RATE)
    broker, port = rig.broker().start(), free_port()
    console = {"port": port, "clip_url": f"http://127.0.0.1:{port}"}
    daemon = rig.daemon(mqtt=broker.config, console=console).start()
    assert daemon.cli("teach", "washer", tmp_path / "tune.wav").returncode == 0
    hub, now = rig.keep(HomeAssistant(tmp_path / "hub")), datetime.now(UTC)  # the hub's zone
    after, before = (f"{now + timedelta(hours=hours):%H:%M:%S}" for hours in (-1, 1))
    hub.start(broker, sounds=["washer"], phone="notify.phone", after=after, before=before)
    hub.wait("binary_sensor.box_hall_washer", "off")
    daemon.hall.send(laid(noise(8, seed=1), (2, tune)))
    assert hub.heard(1) == ["washer"]
    [sent] = [line["notified"] for line in hub.lines() if "notified" in line]
    assert sent["message"] == "Heard washer at hall"
    assert sent["data"]["audio"] == sent["data"]["url"] == sent["data"]["clickAction"]
    with urlopen(sent["data"]["audio"]) as response:
        samples, rate = soundfile.read(io.BytesIO(response.read()))
    strongest = np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    assert len(samples) >= len(tune) and min(abs(strongest - hertz) for hertz in notes) < 10
