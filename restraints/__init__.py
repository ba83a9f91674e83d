"""The statistics, on plain arrays. Nothing here reads a structure or an alignment file."""
