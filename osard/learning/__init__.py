"""Clips to models: augmentation, fitting, calibration, teaching, and grouping of unknown sounds."""
