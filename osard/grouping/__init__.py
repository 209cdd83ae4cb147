"""Groups of unknown sounds that are alike."""
