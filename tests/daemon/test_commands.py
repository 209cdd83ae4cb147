import json

import pytest
from hypothesis import example, given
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
ALSO_NEEDED = {"teach": {"group": "ab12"}, "correct": {"label": "a"}, "set": {"reset": True}}
OVER_MQTT = [name for name, command in TABLE.items() if command.door == Door.MQTT]


@st.composite
def payloads(draw, name):
    """Mostly what the command takes, so that many get past the first check."""
    fields = {
        key: draw(PLAUSIBLE.get(key, st.booleans()))
        for key, field in TABLE[name].request.model_fields.items()
        if key != "command" and (field.is_required() or draw(st.booleans()))
    } | {"command": name}
    if draw(st.integers(0, 4)) == 4:
        fields[draw(st.sampled_from([*fields, "path"]))] = draw(JSON)
    return fields


@pytest.mark.parametrize("name", TABLE)
def test_any_payload_is_a_permitted_command_or_is_refused_in_words(name):
    """Hypothesis draws on the project's own constants, so one right payload is not left to it."""
    model, parsed = TABLE[name].request, set()
    required = {key: "ab12" for key, field in model.model_fields.items() if field.is_required()}

    @given(payloads(name))
    @example(required | ALSO_NEEDED.get(name, {}) | {"command": name})
    def check(fields):
        try:
            request = parse(fields, Door.MQTT)
        except UserError as error:
            assert len(str(error).split()) >= 3
            assert "pydantic" not in str(error)
        else:
            parsed.add(request.command)
            assert type(request) is TABLE[fields["command"]].request
            assert not getattr(request, "clips", ())
            for key in ("label", "to", "source"):
                assert not set(getattr(request, key, None) or "") & set("/+#")

    check()
    assert (name in parsed) == (name in OVER_MQTT)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"command": "forget", "label": "a/b"}, "MQTT topic"),
        ({"command": "teach", "label": "a", "clips": []}, "cannot be sent over MQTT"),
        ({"command": "reload"}, "there is no command"),
    ],
)
def test_a_refusal_names_its_cause(fields, cause):
    with pytest.raises(UserError, match=cause):
        parse(fields, Door.MQTT)


@pytest.mark.parametrize("name", OVER_MQTT)
def test_the_manual_and_the_schema_have_every_command_of_the_broker(name):
    schema = json.loads((ROOT / "osard/outputs/payloads.schema.json").read_text())
    assert name in schema["$defs"]["command"]["properties"]["command"]["enum"]
    assert f"`{name}`" in (ROOT / "docs/mqtt.md").read_text()
