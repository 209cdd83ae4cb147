"""Fits models to takes of their clips."""
