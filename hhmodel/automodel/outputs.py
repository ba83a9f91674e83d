"""What a script finds in `outputs`, and is told on screen."""

from typing import Any, NoReturn

from hhmodel.automodel.addressing import AddressError
from hhmodel.errors import printable

ADVICE = "rank models by output['confidence'], hhmodel's predicted lDDT (0-100, higher is better)"
_MODELLERS_SCORES = ("DOPE score", "DOPE-HR score", "Normalized DOPE score", "GA341 score")


class Output(dict):
    """One model's entry. Asking it for a score that is MODELLER's own says what to use instead."""

    def __missing__(self, key: Any) -> NoReturn:
        if key in _MODELLERS_SCORES:
            raise AddressError(f"the {key} is MODELLER's own, and is not imitated; {ADVICE}")
        raise KeyError(key)


def say(text: str) -> None:
    print(f"hhmodel: {printable(text)}")


def print_table(outputs: list[Output]) -> None:
    width = max((len(output["name"]) for output in outputs), default=0)
    print(f"{'Filename':<{width}}  {'molpdf':>12}  confidence")
    for output in outputs:
        scores = output["failure"] or f"{output['molpdf']:12.2f}  {output['confidence']:10.1f}"
        print(printable(f"{output['name']:<{width}}  {scores}"))
