"""Finding and aligning templates with no HH-suite: a protein language model, and an aligner that was trained on it."""
