"""From stored models and a configuration to what a detector listens with."""
