# One of many boxes: cameras, a multi-channel interface, TLS, and models pushed from elsewhere.
name: warehouse-1
sources:
  gate:
    url: rtsp://viewer:change%40me@gate.example/stream2    # "@" in a password is %40
    vad: {margin_db: 14}          # a windy place: only louder sounds count
    listen: [glass_break, siren, scream, unusual]
  office:
    device: Scarlett
    channel: 2
    labels:
      unknown: {enabled: false}   # people work here: journal unknown sounds, and alert only on `unusual` ones
mqtt:
  host: broker.example
  tls: true
  username: warehouse-1
  password_file: mqtt.password
  discovery: false
  max_alert_age_seconds: 3600     # here a late alert is better than none
fleet:
  key_file: fleet.key             # the same on every box: `openssl rand -hex 32`
journal: {keep_days: 365}
