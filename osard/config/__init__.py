"""The YAML configuration: its schema, how it is read, and where things are kept by default."""
