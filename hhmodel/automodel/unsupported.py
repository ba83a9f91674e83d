"""What only MODELLER can do fails by name, and what changes nothing here is listed once. Nothing passes in silence."""

import re
from collections.abc import Mapping
from typing import Any, NoReturn

from hhmodel.errors import HHModelError, printable

SAID: set[str] = set()  # what this script has been told already


class UnsupportedError(HHModelError, AttributeError):
    """The script uses a part of MODELLER that has no counterpart here."""


def refuse(name: str) -> NoReturn:
    """Stop the script, naming what it asked for."""
    raise UnsupportedError(f"{name} is not supported without MODELLER; see docs/modeller.md for what is")


def say(text: str) -> None:
    """Print one line under our name."""
    print(f"hhmodel: {printable(text)}")


def say_once(text: str) -> None:
    """As `say`, unless this script has been told so before."""
    if text not in SAID:
        SAID.add(text)
        say(text)


def no_effect(*names: str) -> None:
    """List the settings that were accepted though they change nothing, unless they have been listed before."""
    if new := [name for name in dict.fromkeys(names) if name not in SAID]:
        SAID.update(new)
        say(f"{', '.join(new)}: only MODELLER has a use for that, so it changes nothing here")


def accept(call: str, keywords: Mapping[str, Any], harmless: str = "") -> None:
    """Deal with a call's remaining keywords: those named in `harmless` change nothing, and any other is refused."""
    for name in keywords:
        if name not in harmless.split():
            refuse(f"{call}({name}=...)")
    if keywords:
        no_effect(f"{call}({', '.join(keywords)})")


class Strict:
    """Refuses attributes that it lacks, under the name by which scripts know it."""

    _known_as = ""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # copy, pickle and NumPy probe for these
            raise AttributeError(name)
        if isinstance(found := getattr(type(self), name, None), property):  # it failed, and Python dropped the cause
            return found.__get__(self)
        refuse(f"{self._known_as or type(self).__name__}.{name}")


class Names(Strict):
    """Stands for one of MODELLER's modules or objects. Only the names given can be read, and any other use fails."""

    def __init__(self, known_as: str, /, **values: Any) -> None:
        vars(self).update(values, _known_as=known_as)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):  # MODELLER, too, only warns of a misspelt setting
            no_effect(f"{self._known_as}.{name}")
        vars(self)[name] = value

    def __getitem__(self, key: Any) -> NoReturn:
        refuse(f"{self._known_as}[{key!r}]")

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse(self._known_as)

    __mro_entries__ = __float__ = __format__ = __str__ = __lt__ = __gt__ = __call__


class Inert(Names):
    """A group of settings, none of which has an effect here."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self) or vars(self)[name] != value:
            no_effect(f"{self._known_as}.{name}")
        vars(self)[name] = value


def in_both_cases(**classes: Any) -> dict[str, Any]:
    """Also under the names of releases before 10.0: UpperBound as upper_bound, and SequenceDB as sequence_db."""
    old = (re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower() for name in classes)
    return classes | dict(zip(old, classes.values(), strict=True))
