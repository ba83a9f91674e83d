"""From a user's file to `Candidates`: the query, its hits, and the way to their coordinates."""

from hhmodel.inputs.reading import read_candidates

__all__ = ["read_candidates"]
