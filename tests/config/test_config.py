import re
import shutil
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from osard.config import detection, schema, sources
from osard.config.schema import Config, differences, load_config
from osard.errors import UserError
from support import ROOT, write_scene

SECTIONS = [
    model
    for module in (schema, sources, detection)
    for model in vars(module).values()
    if isinstance(model, type) and issubclass(model, schema.Strict)
]
KEYS = sorted({key for model in SECTIONS for key in model.model_fields})


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "osard.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "osard.yaml")

    return load_text


@pytest.mark.parametrize(
    "path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name
)
def test_each_example_passes_the_check(path, osard, yamnet, tmp_path):
    (tmp_path / "mqtt.password").write_text("secret\n")
    (tmp_path / "fleet.key").write_text("0123456789abcdef\n")
    write_scene(tmp_path / "recording.wav")
    assert "is valid" in osard("check", "--config", shutil.copy(path, tmp_path))


def test_every_key_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [key for key in KEYS if f"`{key}`" not in page] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mqt: {host: a}", "mqt: unknown key; did you mean 'mqtt'?"),
        (
            "labels: {knock: {treshold: 1}}",
            "labels.knock.treshold: unknown key; did you mean 'threshold'?",
        ),
        (
            "labels: {knock: {threshold: 70}}",
            "labels.knock.threshold: should be less than or equal to 1, not '70'",
        ),
        ("labels: {knock: 0.7}", "labels.knock: should hold keys and values"),
        ("vad: {margin_db: .nan}", "vad.margin_db: should be a valid number"),
        ("mqtt: {host: a, port: many}", "mqtt.port: should be a valid integer"),
        ("mqtt: {host: 'mqtt://a:1883'}", "mqtt.host: give the host name alone"),
        ("mqtt: {port: 1883}", "mqtt.host: Field required"),
        ("mqtt: {host: a, ca_file: ca.pem}", "only with `tls: true`"),
        ("listen: knock", "listen: should be a list"),
        (
            "sources: {hall: {}}",
            "sources.hall: give exactly one of device, url, file, pipe, udp, tcp",
        ),
        ("sources: {hall: {device: a, rate: 8000}}", "'rate' applies only to a pipe"),
        ("sources: {a/b: {device: a}}", "cannot be part of an MQTT topic"),
        ("sources: {status: {device: a}}", "one of osard's own topics"),
        ("sources: {a: {url: 'ftp://a'}}", "sources.a.url: not a stream address"),
        ("name: a\nname: b", "line 2: this key is given twice"),
        ("colour: red", "colour: unknown key"),
        ("mqtt: {host: a, password: b, prot: 1}", "mqtt.prot: unknown key; did you mean 'port'?"),
        ("mqtt: {host: a, password: b, c: d}", "mqtt.(key 3): unknown key; choose from host"),
        ("mqtt:\n  host: a\n  password: !abc", "line 3: YAML reads ! as a tag"),
        ("mqtt:\n  host: a\n  password: !secret abc", "line 3: YAML reads ! as a tag"),
        ("mqtt:\n  host: a\n  password: &abc", "line 3: nothing refers to the anchor"),
        ("mqtt:\n  host: a\n  password: #abc", "line 3: YAML reads # as a comment"),
        ("mqtt: {host: a, username: u, password: abc,tls}", "line 1: inside braces"),
        ("sources:\n  a:\n    device: USB\n      channel=2", "line 4: it is indented further"),
        ("vad:\n\tmargin_db: 9", "line 2: not valid YAML: a tab"),
        ("- a", "expected keys"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_remedy(load, text, message):
    with pytest.raises(UserError, match=r"osard\.yaml: ") as refusal:
        load(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "mqtt: {host: a, password: [hunter2]}",
        "mqtt: {host: a, password:hunter2}",
        "mqtt: {host: a, password: 'hunter2}",
        "mqtt: {host: a, password: *hunter2}",
        "mqtt: {host: a, password: hunter2}",
        "mqtt: {host: 'u:hunter2@a'}",
        "sources: {a: {url: 'rtsp://u:hunter2/x@a'}}",
        "sources: {a: 'rtsp://u:hunter2@a'}",
        "sources: {a: {device: 'rtsp://u:hunter2@a'}}",
        "sources: {a: {file: 'rtsp://u:hunter2@a'}}",
        "sources: {a: {rtsp://u:hunter2@a}}",
        "mqtt: {host: a, username: u, password: abc,hunter2}",
        "mqtt: {host: a, username: u, password: abc,hunter2: def}",
        "mqtt: {host: a, password=hunter2}",
        "mqtt:\n  host: a\n  password=hunter2: \n",
        "mqtt:\n  host: a\n    password=hunter2",
        "mqtt:\n  host: a\n  port: 1883\n    password:hunter2",
        "mqtt:\n  host: a\n  tls: hunter2",
        "mqtt:\n  host: a\n  password:\n  hunter2:",
        "name: box\n  password:hunter2",
        "sources:\n  rtsp://u:hunter2@a/live:\n    channel: 1",
        "sources: {'u:hunter2@a': {device: a}}",
        "listen: ['rtsps://a/hunter2']",
        "console: {host: 'u:hunter2@a'}",
        "console: {public_urls: ['https://u:hunter2@a']}",
    ],
)
def test_no_error_repeats_a_password(load, text):
    with pytest.raises(UserError) as refusal:
        load(text)
    assert "hunter2" not in str(refusal.value)


@given(
    st.sampled_from(
        [
            "mqtt: {host: a, username: u, password: %s}",
            "mqtt:\n  host: a\n  username: u\n  password: %s\n",
            "mqtt:\n  host: a\n  username: u\n    password: %s\n",
            "sources: {a: {url: rtsp://u:%s@a/live}}",
        ]
    ),
    st.lists(st.sampled_from([*"!&*#,:[]{}|>'\"%@=?\\ ", ": ", "QZ", "QZ", "QZ"]), min_size=1),
)
@settings(max_examples=500)
def test_no_piece_of_any_unquoted_password_is_shown(load, template, pieces):
    try:
        shown = repr(load(template % "".join(pieces)))
    except UserError as error:
        shown = str(error)
    assert "QZ" not in shown


def test_a_password_given_as_its_files_name_is_not_shown(osard, tmp_path):
    (tmp_path / "a.yaml").write_text("mqtt: {host: a, username: u, password_file: hunter2}")
    message = osard("check", "--config", tmp_path / "a.yaml", fails=True)
    assert "mqtt.password_file: there is no such file" in message
    assert "hunter2" not in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_mean_what_was_typed(load, encoding, tmp_path):
    text = "name: 007\r\nmodel: m\r\nlabels:\r\nmqtt: {host: a, username: no, password: 0123, tls: yes}\r\n"
    config = load(text, encoding)
    assert (config.name, config.model, config.labels) == ("007", tmp_path / "m", {})
    assert (config.mqtt.username, config.mqtt.password.get_secret_value(), config.mqtt.address) == (
        "no",
        "0123",
        ("a", 8883),
    )


def test_anchors_and_merges_work(load):
    config = load("sources:\n  a: &a {device: x, channel: 1}\n  b: {<<: *a, channel: 2}")
    assert (config.sources["b"].device, config.sources["b"].channel) == ("x", 2)
    config = load("name: &name box\nmqtt: {host: *name, username: u, password: '!a,#b'}")
    assert (config.mqtt.host, config.mqtt.password.get_secret_value()) == ("box", "!a,#b")


def test_differences_name_each_change_and_no_secret(load):
    before = load("mqtt: {host: a, username: u, password: one}")
    after = load("mqtt: {host: a, username: u, password: two}\nvad: {margin_db: 12}")
    assert sorted(differences(before, after)) == [
        "mqtt.password: ********** -> **********",
        "vad.margin_db: unset -> 12.0",
    ]
    assert differences(after, after) == []


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
)


@given(
    st.dictionaries(st.sampled_from(sorted(Config.model_fields)), VALUES, max_size=3).map(
        yaml.safe_dump
    )
    | st.text("ab:{}[]-&*!|>?'\"\n ,#%")
)
def test_any_text_loads_or_is_refused_in_words(load, text):
    with suppress(UserError):
        assert differences(load(text), load(text)) == []


def test_every_recipe_is_a_valid_configuration(tmp_path):
    recipes = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)
    assert len(recipes) >= 3
    for recipe in recipes:
        (tmp_path / "osard.yaml").write_text(recipe)
        assert schema.load_config(tmp_path / "osard.yaml").labels


def test_a_new_section_is_reported_without_its_defaults():
    old, new = Config(), Config.model_validate({"mqtt": {"host": "a"}, "clips": {"keep": True}})
    assert differences(old, new) == ["mqtt.host: unset -> a", "clips.keep: False -> True"]
    assert differences(new, old) == ["mqtt.host: a -> unset", "clips.keep: True -> False"]
