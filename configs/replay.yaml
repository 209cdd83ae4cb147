# Plays a recording through the daemon, prints its alerts, and exits.
state_dir: replay-state
sources:
  replay:
    file: recording.wav
    speed: 10                     # 1 is as fast as a microphone
