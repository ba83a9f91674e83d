"""`modeller.automodel` with our restraints: `from hhmodel.automodel import *`, and the rest of the script stays.

Where MODELLER is installed, this exports its own names, and its model classes use our restraints. Elsewhere it exports
those of `hhmodel.automodel.native`, which needs no licence. HHMODEL_BACKEND=native, mtmg or modeller overrides that.
"""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

import hhmodel.automodel.script as script
from hhmodel.automodel.with_modeller import ScriptPlugin
from hhmodel.backends.modeller import plugin
from hhmodel.errors import MissingProgramError

if TYPE_CHECKING:
    from hhmodel.automodel.native import *  # noqa: F403


def _public(module: ModuleType) -> dict[str, Any]:
    names = getattr(module, "__all__", None) or [name for name in vars(module) if not name.startswith("_")]
    return {name: getattr(module, name) for name in names}


def _from_modeller() -> dict[str, Any]:
    modeller, automodel = plugin.load_modeller()
    names, base = _public(modeller) | _public(automodel), plugin.named(automodel, "AutoModel")
    models = {value for value in names.values() if isinstance(value, type) and issubclass(value, base)}
    plugged = {id(each): plugin.plug_into(each, ScriptPlugin) for each in models}
    names = {name: plugged.get(id(value), value) for name, value in names.items()}
    return {"AutoModel": plugged[id(base)], "automodel": plugged[id(base)]} | names


def _names() -> dict[str, Any]:
    backend = script.backend_override()
    if backend in (None, "modeller"):
        try:
            return _from_modeller()
        except MissingProgramError as error:
            if backend:
                raise
            if not isinstance(error, plugin.ModellerAbsentError):
                print(f"hhmodel: {error}", file=sys.stderr)
    from hhmodel.automodel import native

    return _public(native)


globals().update(_exported := _names())
__all__ = sorted(_exported)
