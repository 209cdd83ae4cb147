"""Labelled examples, and the operations that make a model's versions from them."""
