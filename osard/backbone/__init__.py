"""The pretrained network. Nothing outside this package knows which one it is."""
