"""Fits and calibrates what osard ships, on everyday recordings and generated sounds."""
