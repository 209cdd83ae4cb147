# In this folder: docker compose up --build --detach
name: osard
services:
  osard:
    build: ../..
    restart: unless-stopped
    init: true
    # The console stays on the host's loopback, and network microphones keep their own addresses.
    network_mode: host
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - ./settings:/etc/osard:ro
      - state:/var/lib/osard
      - /etc/localtime:/etc/localtime:ro
    # For a microphone. The number is the host's, from `getent group audio`.
    # devices: [/dev/snd]
    # group_add: ["29"]

volumes:
  state:
