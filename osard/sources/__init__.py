"""Where audio comes from: microphones, streams, pipes and files."""
