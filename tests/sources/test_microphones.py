import math
import threading

import pytest

from osard.config.schema import Config
from osard.sources.source import Source
from rig.process import until

JACK = {"HDA Intel PCH: ALC892 Analog (hw:0,0)": 2, "default": 128}
FIRST, SECOND = (f"USB PnP Sound Device: Audio (hw:{card},0)" for card in (1, 2))


@pytest.fixture
def start(sound_cards):
    started = []

    def start_source(device):
        config = Config(sources={"hall": {"device": device}}).sources["hall"]
        started.append(Source("hall", config, threading.Event()))
        started[-1].start()
        return started[-1]

    yield start_source
    for source in started:
        source.stop()
        source.join()


def test_a_muted_24_bit_input_is_dead(rig, sound_cards):
    sound_cards.plug_in({"Muted (hw:0,0)": 2})
    daemon = rig.daemon(sources={"hall": {"device": "Muted"}}).start()
    until(lambda: "dead: digital silence" in daemon.problems())


def test_a_missing_microphone_is_not_replaced_by_its_twin(rig, sound_cards):
    sound_cards.plug_in({SECOND: 1})
    daemon = rig.daemon(sources={"hall": {"device": FIRST}, "porch": {"device": SECOND}}).start()
    until(lambda: daemon.source("porch")["online"] and daemon.source()["source_reconnects"] > 1)
    assert f"hall: no input is named '{FIRST}'" in daemon.problems()
    sound_cards.plug_in({FIRST: 1, SECOND: 1})
    until(lambda: daemon.source()["online"])
    assert [daemon.source(name)["input"] for name in ("hall", "porch")] == [FIRST, SECOND]


def test_a_new_card_number_is_followed_and_reported_and_status_names_the_input(rig, sound_cards):
    sound_cards.plug_in({SECOND: 1})
    daemon = rig.daemon(sources={"hall": {"device": FIRST}}).start()
    until(lambda: daemon.source()["online"])
    assert "write `device: 'USB PnP Sound Device: Audio'`" in daemon.problems()
    assert SECOND in daemon.cli("status").stdout


@pytest.mark.parametrize("card", [{"Scarlett: USB Audio (hw:1,0)": 4}, {"Scarlett plug-in": 128}])
def test_sources_share_an_interface_and_each_hears_its_own_channel(rig, sound_cards, card):
    sound_cards.plug_in(card)
    sources = {f"in{n}": {"device": "Scarlett"[: 9 - n], "channel": n} for n in (1, 2, 4)}
    daemon = rig.daemon(sources=sources).start()

    def hears_own_channel(name):
        level = 20 * math.log10(sources[name]["channel"] / 100 / 2**0.5)
        return daemon.source(name)["level_dbfs"] == pytest.approx(level, abs=0.5)

    until(lambda: all(map(hears_own_channel, sources)))
    assert len(daemon.tree()) == 2

    daemon.ask("set", source="in1", listening=False)
    before = daemon.source("in2")
    until(
        lambda: (
            daemon.source("in2")["audio_received_seconds"] > before["audio_received_seconds"] + 1
        )
    )
    assert daemon.source("in2")["source_reconnects"] == before["source_reconnects"]
    daemon.ask("set", listening=False)
    until(lambda: len(daemon.tree()) == 1)


def test_default_takes_a_usb_microphone_that_comes_late_and_misses_it_when_it_goes(
    sound_cards, start
):
    sound_cards.plug_in(JACK)
    source = start("default")
    until(lambda: source.connected and source.connection.description == "default")
    sound_cards.plug_in(JACK | {FIRST: 1})
    until(lambda: source.connected and source.connection.description == FIRST)
    sound_cards.plug_in(JACK)
    until(lambda: "the USB microphone is gone" in str(source.fault))


@pytest.mark.parametrize("chooser", ["pulse", "asound.conf"])
def test_a_default_that_someone_chose_is_kept(sound_cards, start, chooser):
    sound_cards.plug_in(JACK | {FIRST: 1} | ({"pulse": 32} if chooser == "pulse" else {}))
    (sound_cards.folder / chooser).touch()
    source = start("default")
    assert until(lambda: source.connection).description == "default"


def test_portaudios_reason_for_not_starting_is_shown(sound_cards, osard):
    sound_cards.plug_in("PulseAudio_Initialize: Can't connect to server")
    assert "cannot start: PulseAudio_Initialize: Can't connect" in osard("devices", fails=True)
