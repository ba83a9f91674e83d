"""What each of MODELLER's modules holds when our own builder serves a script."""

from types import ModuleType
from typing import Any

from hhmodel.automodel import environment, optimizers, parallel, scores, user_restraints
from hhmodel.automodel.alignments import Alignment, Profile, iterative_structural_align
from hhmodel.automodel.comparative import AutoModel
from hhmodel.automodel.loops import DOPEHRLoopModel, DOPELoopModel, LoopModel
from hhmodel.automodel.profiles import SequenceDB
from hhmodel.automodel.routes import SERVED
from hhmodel.automodel.script_files import modfile
from hhmodel.automodel.selections import Selection
from hhmodel.automodel.sequences import SequenceMismatchError
from hhmodel.automodel.structures import Model, complete_pdb
from hhmodel.automodel.unsupported import Names, in_both_cases
from hhmodel.errors import HHModelError, InputError


def _only_in_modeller(names: str) -> dict[str, Names]:
    """Using one of these says that it needs MODELLER, which tells more than a NameError."""
    return {name: Names(name) for name in names.split()}


def _own(namespace: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(namespace, name) for name in names}


CORE = {
    **in_both_cases(Alignment=Alignment, Model=Model, Profile=Profile, SequenceDB=SequenceDB, Selection=Selection),
    **in_both_cases(**_own(environment, "Environ", "EnergyData"), Symmetry=user_restraints.Symmetry),
    **dict.fromkeys(("IOData", "io_data"), environment.IOData),
    **_own(environment, "log", "info", "physical"),
    **_own(user_restraints, "features", "forms", "secondary_structure"),
    "modfile": modfile,
    "ModellerError": HHModelError,
    "FileFormatError": InputError,
    "SequenceMismatchError": SequenceMismatchError,
    "StatisticsError": type("StatisticsError", (HHModelError,), {}),
    **_only_in_modeller("RigidBody rigid_body ExcludedPair excluded_pair pseudo_atom virtual_atom Density density"),
    **_only_in_modeller("GroupRestraints group_restraints SAXSData saxsdata PSSMDB pssmdb gbsa terms"),
}
AUTOMODEL = {
    **dict.fromkeys(("AutoModel", "automodel"), AutoModel),
    **dict.fromkeys(("LoopModel", "loopmodel"), LoopModel),
    **dict.fromkeys(("DOPELoopModel", "dope_loopmodel"), DOPELoopModel),
    **dict.fromkeys(("DOPEHRLoopModel", "dopehr_loopmodel"), DOPEHRLoopModel),
    **_own(environment, "refine", "randomize", "generate"),
    "assess": scores.assess,
    "autosched": optimizers.autosched,
    **_only_in_modeller("AllHModel allhmodel"),
}
_STEP = environment.harmless_class("schedule.Step")
_SUBMODULES: dict[str, dict[str, Any]] = {
    "automodel": AUTOMODEL,
    "scripts": {"complete_pdb": complete_pdb, "cispeptide": user_restraints.cispeptide},
    "parallel": parallel.NAMES,
    "optimizers": optimizers.OPTIMIZERS | {"actions": optimizers.actions},
    "schedule": in_both_cases(Schedule=optimizers.Schedule, Step=_STEP),
    "salign": {"iterative_structural_align": iterative_structural_align},
    **{name: {"Scorer": scores.soap_scorer(name)} for name in scores.SOAP},
}


def stand_ins() -> dict[str, ModuleType]:
    """New modules, by their names in `sys.modules`."""
    modules = {f"modeller.{name}": _module(f"modeller.{name}", names) for name, names in _SUBMODULES.items()}
    package = modules["modeller"] = _module("modeller", CORE)
    vars(package).update({name: modules[f"modeller.{name}"] for name in _SUBMODULES})
    # Each class and each group of names can also be imported from a module of its own, as modeller.selection.
    for parent, names in [("modeller", CORE), *((f"modeller.{name}", each) for name, each in _SUBMODULES.items())]:
        for name, value in names.items():
            own = {key: each for key, each in vars(value).items() if key[0] != "_"} if type(value) is Names else names
            if name.islower() and isinstance(value, type | Names):
                modules[f"{parent}.{name}"] = _module(f"{parent}.{name}", own)
    return modules


def _module(name: str, names: dict[str, Any]) -> ModuleType:
    module = ModuleType(name, SERVED)
    vars(module).update(names, __all__=list(names), __path__=[], __getattr__=Names(name).__getattr__)
    return module
