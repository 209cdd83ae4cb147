import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from osard.daemon.commands import TABLE, Door, parse
from osard.errors import UserError
from support import ROOT

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
)
NAME, ID = st.text("abcdeé<' /#", min_size=1, max_size=3), st.just("ab12")
PLAUSIBLE = {
    **dict.fromkeys(("label", "to", "source"), NAME),
    **dict.fromkeys(("group", "event", "job", "sound", "change", "id"), ID),
    **dict.fromkeys(("events", "examples"), st.lists(ID, min_size=1, max_size=2)),
    **dict.fromkeys(("threshold", "seconds"), st.floats(0, 1.2)),
    "clips": st.just([{"name": "a", "audio": "AAAA"}]),
}
OVER_MQTT = [name for name, command in TABLE.items() if command.door == Door.MQTT]


@st.composite
def payloads(draw):
    """Mostly what the command takes, so that many get past the first check."""
    name = draw(st.sampled_from([*OVER_MQTT * 3, *TABLE]))
    fields = {
        key: draw(PLAUSIBLE.get(key, st.booleans()))
        for key, field in TABLE[name].request.model_fields.items()
        if key != "command" and (field.is_required() or draw(st.booleans()))
    } | {"command": name}
    if draw(st.integers(0, 4)) == 4:
        fields[draw(st.sampled_from([*fields, "path"]))] = draw(JSON)
    return fields


def test_any_payload_is_a_permitted_command_or_is_refused_in_words():
    parsed, refused = [], []

    @settings(max_examples=400)
    @given(payloads())
    def check(fields):
        try:
            request = parse(fields, Door.MQTT)
        except UserError as error:
            refused.append(str(error))
            assert len(str(error).split()) >= 3
            assert "pydantic" not in str(error)
        else:
            parsed.append(request.command)
            assert type(request) is TABLE[fields["command"]].request
            assert not getattr(request, "clips", ())
            for key in ("label", "to", "source"):
                assert not set(getattr(request, key, None) or "") & set("/+#")

    check()
    assert set(parsed) <= set(OVER_MQTT)
    assert {"teach", "record", "rename", "forget", "erase", "undo", "dismiss"} <= set(parsed)
    assert min(len(parsed), len(refused)) >= 80
    for cause in ("MQTT topic", "cannot be sent over MQTT", "there is no command"):
        assert any(cause in words for words in refused)


@pytest.mark.parametrize("name", OVER_MQTT)
def test_the_manual_and_the_schema_have_every_command_of_the_broker(name):
    schema = json.loads((ROOT / "osard/outputs/payloads.schema.json").read_text())
    assert name in schema["$defs"]["command"]["properties"]["command"]["enum"]
    assert f"`{name}`" in (ROOT / "docs/mqtt.md").read_text()
