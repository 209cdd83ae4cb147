# The service's starting point. After a change: `osard reload`. Every key is in docs/configuration.md.

# name: hall-box            # in MQTT topics; the default is the host name

sources:
  microphone:
    device: default         # or part of a name from `osard devices`, such as "USB PnP"

# Labels that need no teaching. Unless this says otherwise, the first four are on; glass_break needs YAMNet.
# `unusual` is a sound unlike those that the source usually hears. Alert on it, and not on `unknown`, which is every unnamed sound.
# listen: [smoke_alarm, co_alarm, glass_break, unusual, doorbell, dog_bark]

# labels:
#   doorbell: {threshold: 0.7}    # 0 to 1; higher is stricter

# Without a broker, alerts go to standard output, which for the service is its log.
# mqtt:
#   host: broker.example
#   username: osard
#   password_file: mqtt.password  # beside this file; `chgrp osard` it and `chmod 640` it
