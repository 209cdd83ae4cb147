name: osard
version: set by tools/make-addon
slug: osard
description: Names the sounds it knows, says unknown for the rest, and learns new ones
arch: [aarch64, amd64]
stage: experimental
services: ["mqtt:want"]
audio: true
ingress: true
ingress_port: 8099
ingress_stream: true
panel_icon: mdi:ear-hearing
backup: cold
timeout: 20
ports: {5004/udp: null, 5005/udp: null, 5006/udp: null, 5007/udp: null, 5004/tcp: null, 5005/tcp: null, 8099/tcp: null}
ports_description:
  8099/tcp: Links to clips, for clip_url. The pages stay closed here
options:
  name: home
  sources:
    - {name: microphone, device: default}
  listen: []
  commands: false
schema:
  name: str
  sources:
    - name: str
      device: str?
      url: password?
      udp: str?
      tcp: str?
      rtp: str?
      sender: str?
      rate: int?
      channels: int?
      format: str?
  listen: [str]
  commands: bool
  clip_url: url?
  more_settings: str?
