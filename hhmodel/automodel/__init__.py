"""`modeller.automodel` with our restraints: `from hhmodel.automodel import *`, and the rest of the script stays.

Where MODELLER is installed, this exports its own names, and its model classes use our restraints. Elsewhere it exports
those of `hhmodel.automodel.native`, which needs no licence. HHMODEL_BACKEND=native, mtmg or modeller overrides that.
"""

from typing import TYPE_CHECKING, Any

from hhmodel.automodel.routes import installed_modeller, plugged_classes, public

if TYPE_CHECKING:
    from hhmodel.automodel.native import *  # noqa: F403


def _names() -> dict[str, Any]:
    if found := installed_modeller():
        return public(found[0]) | public(found[1]) | plugged_classes(found[1])
    from hhmodel.automodel.modules import AUTOMODEL, CORE

    return CORE | AUTOMODEL


globals().update(_exported := _names())
__all__ = sorted(_exported)
