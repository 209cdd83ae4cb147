"""What osard keeps: model versions, taught clips, the journal and live settings."""
