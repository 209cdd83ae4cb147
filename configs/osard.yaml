# The service's starting point. After a change: `osard reload`. Every key is in docs/configuration.md.

# name: hall-box            # in MQTT topics; the default is the host name

sources:
  microphone:
    device: default         # or part of a name from `osard devices`, such as "USB PnP"

# Ready-made labels. With YAMNet, smoke_alarm and glass_break are on unless this says otherwise.
# listen: [smoke_alarm, glass_break, doorbell, dog_bark]

# labels:
#   doorbell: {threshold: 0.7}    # 0 to 1; higher is stricter

# Without a broker, alerts go to standard output, which for the service is its log.
# mqtt:
#   host: broker.example
#   username: osard
#   password_file: mqtt.password  # beside this file; `chgrp osard` it and `chmod 640` it
