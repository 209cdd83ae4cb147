"""osard: an open-set audio recognition daemon."""

__version__ = "0.1.0"
