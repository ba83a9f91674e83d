"""Full-atom protein models from HHsearch results."""

from pathlib import Path

__version__ = "0.1.0"

# A wheel holds restraints/, training/ and data/ inside this package; a checkout holds them beside it.
if not (Path(__file__).parent / "restraints").is_dir():
    __path__.append(str(Path(__file__).parent.parent))
