# One microphone. Home Assistant finds it by itself, and may change thresholds and switches.
name: home
sources:
  hall:
    device: USB PnP
# For "something happened that never happens here", automate on `unusual`. `unknown` is every sound with no name.
listen: [smoke_alarm, co_alarm, glass_break, unusual, baby_cry, dog_bark]
labels:
  dog_bark: {hold_seconds: 10}    # barks within 10 s of each other are one alert
mqtt:
  host: homeassistant.example
  username: osard
  password_file: mqtt.password    # relative paths start at this file
  commands: true                  # whoever can publish on the broker can then teach and tune
