"""Home Assistant's real core, MQTT integration and automations, with no HTTP listener.

Run with Home Assistant's own Python. It takes service calls as JSON lines on standard input and
prints every change of state, and every `heard` event, as a JSON line.
"""

import asyncio
import json
import logging
import shutil
import sys
from pathlib import Path


def loopback_only(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        address = arguments[1]
        if isinstance(address, tuple) and address[0] != "127.0.0.1" and address != ("", 0):
            raise OSError(f"{address} is not loopback")


def say(**fields):
    print(json.dumps(fields, default=str), flush=True)


async def main(port, folder, blueprint, inputs):
    from homeassistant import bootstrap, config_entries, core, loader
    from homeassistant.setup import async_setup_component

    (folder / "blueprints/automation").mkdir(parents=True, exist_ok=True)
    (folder / "configuration.yaml").touch()
    shutil.copy(blueprint, folder / "blueprints/automation/osard.yaml")
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload", "websocket_api"})

    @core.callback
    def on_state(event):
        state = event.data["new_state"]
        say(
            entity=event.data["entity_id"],
            state=state and state.state,
            attributes=state and dict(state.attributes),
        )

    hass.bus.async_listen("state_changed", on_state)
    hass.bus.async_listen("heard", core.callback(lambda event: say(heard=event.data["sound"])))
    inputs["actions"] = [{"event": "heard", "event_data": {"sound": "{{ sound }}"}}]
    automation = {
        "automation": [{"alias": "test", "use_blueprint": {"path": "osard.yaml", "input": inputs}}]
    }
    assert await async_setup_component(hass, "homeassistant", {})
    assert await async_setup_component(hass, "automation", automation)
    if hass.config_entries.async_entries("mqtt"):
        assert await async_setup_component(hass, "mqtt", {})
    await hass.async_start()
    if not hass.config_entries.async_entries("mqtt"):
        flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
        more = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        await hass.config_entries.flow.async_configure(
            flow["flow_id"], {"broker": "127.0.0.1", "port": port, "other_settings": more}
        )
    say(started=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        await hass.services.async_call(*json.loads(line), blocking=True)
    await hass.async_stop()


if __name__ == "__main__":
    sys.addaudithook(loopback_only)
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], json.loads(sys.argv[4])))
