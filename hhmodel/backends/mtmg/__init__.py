"""The point-cloud sampler of Li & Cheng (2016)."""
