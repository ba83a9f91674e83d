"""Trained networks, tables and the example."""

from pathlib import Path

DATA = Path(__file__).parent
NETWORKS = DATA / "networks"
TABLES = DATA / "tables"
EXAMPLE = DATA / "example"
ASSESSOR = DATA / "assessor"  # the network that judges built models
