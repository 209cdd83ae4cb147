"""The running service: its threads, commands, reloads and supervision."""
