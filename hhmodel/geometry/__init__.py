"""Angles, superposition and topology of coordinates."""
