"""The names of a MODELLER script, served by our own builder. Import from here to use it where MODELLER is installed."""

from typing import TYPE_CHECKING

from hhmodel.automodel.modules import AUTOMODEL, CORE

if TYPE_CHECKING:
    from hhmodel.automodel.alignments import Alignment as Alignment
    from hhmodel.automodel.comparative import AutoModel as AutoModel
    from hhmodel.automodel.environment import Environ as Environ
    from hhmodel.automodel.loops import LoopModel as LoopModel
    from hhmodel.automodel.selections import Selection as Selection
    from hhmodel.automodel.structures import Model as Model

globals().update(CORE | AUTOMODEL)
