"""Generated rooms, noises and sounds. Nothing here comes from a recording."""
