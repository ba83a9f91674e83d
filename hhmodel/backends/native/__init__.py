"""The default builder."""
