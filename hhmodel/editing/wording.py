"""An edit's report in words, for the screen and for the files' remarks."""

from typing import Any

_NAMED = 5  # things of a kind on one line; the report's "changes" has all


def summary(report: dict[str, Any], rank: int) -> list[str]:
    """What was done to one model, in a few lines."""
    changes = report["models"][rank - 1]["changes"]
    lines = [
        "Built {chain} {first}-{last}, {sequence}, confidence {confidence:.0f} of 100".format(**row).replace("  ", " ")
        for row in changes["built"]
    ]
    if relatives := [row["name"] for row in report["templates"][1:]]:
        lines.append(f"Guided by {some(list(dict.fromkeys(relatives)))}")
    if added := changes["added_atoms"]:
        lines.append(f"Added {sum(map(len, added.values()))} missing atoms to {some(list(added))}")
    if changes["repacked"]:
        lines.append(f"Repacked {some(changes['repacked'])}")
    if changes["backbone_moved"]:
        lines.append(
            f"Moved the backbone of {some(changes['backbone_moved'])} by up to {changes['backbone_shift']:.1f} Å"
        )
    if mutations := report["edit"].get("mutations"):
        return [f"Mutant {','.join(mutations)}, strain {changes['strain']:.1f} Å", *lines]
    return lines or ["Nothing was built"]


def some(names: list[str]) -> str:
    """The first few of these names, and how many more there are."""
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
