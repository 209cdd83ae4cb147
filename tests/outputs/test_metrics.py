from osard.outputs.metrics import render


def test_each_labels_counter_starts_at_zero(rig, model):
    daemon = rig.daemon(model=model).start()
    daemon.hall.play("knock")
    daemon.events(1)
    page = render(daemon.status()).decode()
    for label, count in {"knock": 1, "doorbell": 0, "smoke_alarm": 0, "unknown": 0}.items():
        assert f'osard_events_total{{label="{label}",source="hall"}} {count}.0' in page
