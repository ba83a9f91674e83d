"""What a script finds in `outputs`, and the table that it is shown."""

from typing import Any, NoReturn

from hhmodel.automodel.addressing import AddressError
from hhmodel.automodel.scores import NOT_COMPUTED
from hhmodel.errors import printable

ADVICE = "rank models by assess.DOPE, or by output['confidence'], hhmodel's predicted lDDT (0-100, higher is better)"
_NOT_SCORES = ("name", "failure", "num", "loopnum", "molpdf", "pdfterms", "confidence")


class Output(dict):
    """One model's entry. Asking it for a score that only MODELLER has says what to use instead."""

    def __missing__(self, key: Any) -> NoReturn:
        if key in NOT_COMPUTED:
            raise AddressError(f"the {key} is MODELLER's own, and is not computed; {ADVICE}")
        raise KeyError(key)

    def get(self, key: Any, default: Any = None) -> Any:
        """As a dict's, but a default would pass for such a score in silence."""
        return self[key] if key in NOT_COMPUTED else super().get(key, default)


def table(outputs: list[Output], what: str) -> str:
    """The finished models under MODELLER's heading and first columns, which people's tools look for; then failures."""
    done = [output for output in outputs if not output["failure"]]
    scores = [
        key for key, value in (done or [Output()])[0].items() if key not in _NOT_SCORES and isinstance(value, float)
    ]
    keys = ["molpdf", *scores, "confidence"]
    width = max([25, *(len(output["name"]) for output in outputs)])
    heading = f"{'Filename':<{width}}" + "".join(f" {key:>14}" for key in keys)
    lines = ["", f">> Summary of successfully produced {what}:", heading, "-" * len(heading)] if done else []
    lines += [f"{output['name']:<{width}}" + "".join(f" {output[key]:14.5f}" for key in keys) for output in done]
    if failed := [output for output in outputs if output["failure"]]:
        lines += [
            "",
            f">> Summary of failed {what}:",
            *(f"{each['name']:<{width}} {each['failure']}" for each in failed),
        ]
    return "\n".join(map(printable, [*lines, ""]))
