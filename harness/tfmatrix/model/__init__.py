"""Plain data, which every other package may use. Nothing here reads, writes or runs anything."""
