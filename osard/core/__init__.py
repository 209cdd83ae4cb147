"""Audio in, events out. NumPy only: no clock, thread, file, socket or log."""
