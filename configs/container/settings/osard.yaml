# After a change: docker compose exec osard osard reload
name: home
sources:
  porch: {url: "rtsp://user:secret@camera.example/stream"}
  # hall: {device: USB PnP}    # also uncomment the last lines of the service in compose.yaml
# mqtt: {host: broker.example, username: osard, password: secret}
