"""What only MODELLER can do fails by name; nothing is passed over in silence."""

from typing import Any, NoReturn

from hhmodel.errors import HHModelError


class UnsupportedError(HHModelError, AttributeError):
    """The script uses a part of MODELLER that has no counterpart here."""


def refuse(name: str) -> NoReturn:
    raise UnsupportedError(f"{name} is not supported without MODELLER; see docs/modeller.md for what is")


class Strict:
    """Refuses attributes that it lacks, under the name by which scripts know it."""

    _known_as = ""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # copy, pickle and NumPy probe for these
            raise AttributeError(name)
        refuse(f"{self._known_as or type(self).__name__}.{name}")


class Names(Strict):
    """Stands for one of MODELLER's modules or settings objects. Only the names given can be read or set."""

    def __init__(self, known_as: str, /, **values: Any) -> None:
        vars(self).update(values, _known_as=known_as)

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        vars(self)[name] = value

    def __getitem__(self, key: Any) -> NoReturn:
        refuse(f"{self._known_as}[{key!r}]")

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse(self._known_as)

    def __mro_entries__(self, bases: tuple) -> NoReturn:
        refuse(self._known_as)


def in_both_cases(**classes: Any) -> dict[str, Any]:
    """Also under the names of releases before 10.0: UpperBound as upper_bound."""
    old = ("".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_") for name in classes)
    return classes | dict(zip(old, classes.values(), strict=True))
