"""Who serves a script: MODELLER with our restraints where it is installed, and else our own builder."""

import sys
from types import ModuleType
from typing import Any

from hhmodel.automodel import script
from hhmodel.automodel.with_modeller import ScriptPlugin
from hhmodel.backends.modeller import plugin
from hhmodel.errors import MissingProgramError

SERVED = "Served by hhmodel."  # the docstring of the modules that stand in for MODELLER's


def installed_modeller() -> tuple[ModuleType, ModuleType] | None:
    """`modeller` and `modeller.automodel`, if they are to build. HHMODEL_BACKEND overrides what is found."""
    backend = script.backend_override()
    if backend not in (None, "modeller") or getattr(sys.modules.get("modeller"), "__doc__", "") == SERVED:
        return None
    try:
        return plugin.load_modeller()
    except MissingProgramError as error:
        if backend:
            raise
        if not isinstance(error, plugin.ModellerAbsentError):
            print(f"hhmodel: {error}", file=sys.stderr)
        return None


def public(module: ModuleType) -> dict[str, Any]:
    """What `from module import *` gives."""
    names = getattr(module, "__all__", None) or [name for name in vars(module) if not name.startswith("_")]
    return {name: getattr(module, name) for name in names}


def plugged_classes(automodel: ModuleType) -> dict[str, type]:
    """MODELLER's model classes under all their names, each made to use our restraints."""
    base = plugin.named(automodel, "AutoModel")
    models = {
        name: each for name, each in public(automodel).items() if isinstance(each, type) and issubclass(each, base)
    }
    models = {"AutoModel": base, "automodel": base} | models
    return {name: plugin.plug_into(each, ScriptPlugin) for name, each in models.items()}
