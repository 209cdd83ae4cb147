import http.client
import io
import json
import resource
from urllib.parse import urlsplit

import pytest
import soundfile
from prometheus_client.parser import text_string_to_metric_families

from osard import limits
from osard.config.schema import ConsoleConfig
from osard.console.app import create_app
from osard.console.guard import MONITORING
from rig.process import until

ROUTES = [
    (rule.endpoint, method, rule.rule.replace("<name>", "ab").replace("<path:filename>", "main.js"))
    for rule in create_app(None, ConsoleConfig(), "", "").url_map.iter_rules()
    for method in sorted(rule.methods)
]


class Visitor:
    def __init__(self, daemon):
        links = daemon.ask("console")
        self.address = urlsplit(links["console"][0]).netloc
        self.token, self.metrics_token = (
            links[kind][0].partition("token=")[2] for kind in ("console", "metrics")
        )

    def request(self, method, path, token, body=None, **headers):
        connection = http.client.HTTPConnection(self.address)
        connection.request(
            method, path, body, headers | ({"Authorization": f"Bearer {token}"} if token else {})
        )
        with connection.getresponse() as response:
            return response.status, response.read()


def test_every_route_is_guarded(rig):
    daemon = rig.daemon(console={"public_urls": ["https://box.example"]}).start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (500_000_000,) * 2)
    visitor = Visitor(daemon)
    assert visitor.address.startswith("127.0.0.1:")
    assert len({endpoint for endpoint, _, _ in ROUTES}) >= 8
    for endpoint, method, path in ROUTES:
        assert [visitor.request(method, path, token)[0] for token in (None, "wrong", "é")] == [
            401
        ] * 3
        assert (visitor.request(method, path, visitor.metrics_token)[0] != 401) == (
            endpoint in MONITORING
        )
        assert visitor.request(method, path, visitor.token)[0] not in (401, 403, 500)
        assert visitor.request(method, path, visitor.token, Host="other.example")[0] == 403
        assert visitor.request(method, path, visitor.token, Origin="http://127.0.0.1:1")[0] == 403
    assert (
        visitor.request(
            "GET", "/", visitor.token, Host="box.example", Origin="https://box.example"
        )[0]
        == 200
    )
    assert (
        visitor.request("POST", "/api", visitor.token, json.dumps({"command": "console"}))[0] == 400
    )
    assert (
        visitor.request(
            "POST", "/upload", visitor.token, **{"Content-Length": str(limits.UPLOAD_BYTES + 1)}
        )[0]
        == 413
    )
    assert visitor.request("POST", "/api", visitor.token, " " * 200_000)[0] == 413


@pytest.mark.parametrize(("path", "status"), [("/", 403), ("/audio/ab", 403), ("/health", 200)])
def test_another_machine_reaches_monitoring_only(path, status):
    class Backend:
        def execute(self, fields):
            return {"healthy": True, "problems": [], "notices": [], "sources": {}}

    client = create_app(Backend(), ConsoleConfig(host="0.0.0.0"), "token", "other").test_client()
    assert (
        client.get(f"{path}?token=token", environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code
        == status
    )


def test_metrics_health_and_audio(rig, model):
    daemon = rig.daemon(model=model).start()
    visitor = Visitor(daemon)
    daemon.hall.play("knock", "knock")
    event = daemon.events(2)[0]
    daemon.reload()
    families = text_string_to_metric_families(
        visitor.request("GET", "/metrics", visitor.metrics_token)[1].decode()
    )
    values = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }
    assert (
        values["osard_events_total", "hall", "knock"]
        == values["osard_decision_delay_seconds_count",]
        == 2
    )
    assert values["osard_audio_received_seconds_total", "hall"] > 7
    assert (
        values["osard_audio_dropped_seconds_total", "hall"],
        values["osard_reloads_total",],
    ) == (0, 1)
    status, body = visitor.request("GET", "/health", visitor.metrics_token)
    assert status == 200
    assert "glass_break is off" in json.loads(body)["notices"][0]
    assert (
        1.4
        < soundfile.info(
            io.BytesIO(visitor.request("GET", f"/audio/{event['id']}", visitor.token)[1])
        ).duration
        < 2.2
    )
    daemon.reload(sources={"hall": {"pipe": "missing"}})
    until(lambda: visitor.request("GET", "/health", visitor.metrics_token)[0] == 503)
