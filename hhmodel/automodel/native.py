"""The names of a MODELLER script, served by our own builder. Import from here to use it where MODELLER is installed."""

from hhmodel.automodel.addressing import Selection
from hhmodel.automodel.comparative import AutoModel
from hhmodel.automodel.environment import Environ, assess, autosched, log, physical, randomize, refine
from hhmodel.automodel.loops import LoopModel
from hhmodel.automodel.unsupported import Names
from hhmodel.automodel.user_restraints import features, forms, secondary_structure
from hhmodel.errors import HHModelError

automodel, loopmodel, environ, selection, ModellerError = AutoModel, LoopModel, Environ, Selection, HHModelError

# Using one of these says that it needs MODELLER, which tells more than a NameError.
_ONLY_IN_MODELLER = """AllHModel allhmodel DOPELoopModel dope_loopmodel DOPEHRLoopModel dopehr_loopmodel Alignment
    alignment Model model Profile profile SequenceDB sequence_db Symmetry symmetry RigidBody rigid_body EnergyData
    energy_data generate pseudo_atom virtual_atom modfile info"""
globals().update({name: Names(name) for name in _ONLY_IN_MODELLER.split()})

__all__ = ["AutoModel", "Environ", "LoopModel", "ModellerError", "Selection", "assess", "automodel", "autosched"]
__all__ += ["environ", "features", "forms", "log", "loopmodel", "physical", "randomize", "refine"]
__all__ += ["secondary_structure", "selection"]
__all__ += _ONLY_IN_MODELLER.split()
