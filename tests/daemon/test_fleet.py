import json
from dataclasses import replace

from osard.config.schema import FleetConfig
from osard.outputs import fleet
from osard.recognisers.recipe import Recipe
from osard.storage.models import ModelStore
from osard.teaching.teacher import Teacher
from rig.process import until
from support import examples

TOPIC = "osard/_fleet/all/model"


def test_five_boxes_adopt_a_pushed_model_and_refuse_the_rest(rig, osard, model, tmp_path):
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    (key_file := tmp_path / "fleet.key").write_text("a shared key of some length\n")
    Teacher(tmp_path / "own", None).train(examples("rattle"), Recipe("spectral"))
    boxes = [
        rig.daemon(name=f"box{n}", mqtt=broker.config, fleet={"key_file": key_file})
        for n in range(5)
    ]
    outsider = rig.daemon(name="outsider", mqtt=broker.config).start()
    boxes[0].configure(model=tmp_path / "own")
    for box in boxes[:4]:
        box.start()

    def push():
        osard("push", "--model", model, "--config", boxes[0].path)
        return until(lambda: subscriber.on(TOPIC))[-1].payload

    def all_run(version):
        until(
            lambda: all((box.status()["pushed"] or {}).get("version") == version for box in boxes)
        )

    first = push()
    assert b"fLaC" not in first
    assert b"knock-0" not in first
    boxes[4].start()
    all_run(1)
    boxes[0].hall.play("rattle", "knock")
    assert subscriber.labels(2) == ["rattle", "knock"]
    osard("rename", "knock", "rap", "--model", model)
    push()
    all_run(2)

    store, key = ModelStore(model), fleet.read_key(FleetConfig(key_file=key_file))
    needs_yamnet = replace(store.current(), recipe=Recipe("embedding"))
    for message, reason in [
        (fleet.sign(fleet.pack(store, store.current(), 2**40), b"another key"), "signature"),
        (first, "replay"),
        (first[:-1] + b"!", "signature"),
        (fleet.sign(fleet.pack(store, needs_yamnet, 2**40), key), "osard fetch"),
    ]:
        subscriber.publish(TOPIC, message, retain=True)
        until(lambda reason=reason: all(reason in box.problems() for box in boxes))
        all_run(2)

    subscriber.publish(TOPIC, first, retain=True)
    boxes[1].terminate()
    boxes[1].start().hall.play("knock")
    assert subscriber.labels(3)[-1] == "rap"
    until(lambda: "replay" in boxes[1].problems())
    boxes[2].kill()
    until(lambda: subscriber.latest("osard/box2/status") == "offline")
    listing = json.loads(osard("status", "--all", "--json", "--config", outsider.path))
    assert {
        name: (box["status"], box["pushed"] and box["pushed"]["version"])
        for name, box in listing.items()
    } == {
        **{f"box{n}": ("offline" if n == 2 else "online", 2) for n in range(5)},
        "outsider": ("online", None),
    }
