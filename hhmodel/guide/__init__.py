"""From a `Problem` to all that a builder is told: network inputs, predictions, and an energy curve per atom pair."""

from hhmodel.guide.making import Guide, make_guide, pair_curves, pair_mixtures

__all__ = ["Guide", "make_guide", "pair_curves", "pair_mixtures"]
