"""AutoModel's attributes, with MODELLER's defaults, and what the native builder makes of each."""

from collections.abc import Iterable
from typing import Any

from hhmodel.automodel.environment import FIXED_IO, autosched, randomize, refine
from hhmodel.automodel.unsupported import Strict, refuse

# Steps of MODELLER's procedure that have no counterpart: a subclass that overrides one would never be called.
_HOOKS = """homcsr mkhomcsr check_alignment make_initial_model default_patches distance_restraints nonstd_restraints
    rd_restraints single_model multiple_models single_model_pass read_initial_model randomize_initial_structure refine
    final_refine get_refine_actions get_optimize_actions model_analysis write_summary create_topology read_alignment
    build_ini_loop loop_restraints single_loop_model multiple_loop_models read_potential loop_model_analysis"""
_REFUSED = "write_intermediates generate_method toplib parlib fit_in_refine refine_hot_only rstrs_refined"
_OPTIMISER = """deviation rand_method library_schedule md_level max_var_iterations repeat_optimization trace_output
    spline_on_site max_ca_ca_distance max_n_o_distance max_sc_mc_distance max_sc_sc_distance"""
_FAST = {
    "max_ca_ca_distance": 10.0,
    "max_n_o_distance": 6.0,
    "max_sc_mc_distance": 5.0,
    "max_sc_sc_distance": 4.5,
    "rand_method": None,
    "max_var_iterations": 50,
    "library_schedule": autosched.fastest,
    "md_level": None,
}


class Settings(Strict):
    starting_model = ending_model = 1
    max_molpdf = 1e7
    blank_single_chain = False
    initial_malign3d = False  # the builder always superposes the templates
    final_malign3d = False
    library_schedule = autosched.normal
    # These tune MODELLER's optimiser and restraints alone.
    deviation = 4.0
    rand_method = randomize.xyz
    md_level = refine.very_fast
    max_var_iterations = 200
    repeat_optimization = 1
    trace_output = 10
    spline_on_site = True
    max_ca_ca_distance, max_n_o_distance, max_sc_mc_distance, max_sc_sc_distance = 14.0, 11.0, 5.5, 5.0

    def very_fast(self) -> None:
        """Build a rougher model in less time."""
        vars(self).update(_FAST)


def is_fast(job: Settings) -> bool:
    return job.library_schedule in (autosched.very_fast, autosched.fastest)


def check_supported(job: Any) -> None:
    foreign = [each for each in type(job).__mro__ if not each.__module__.startswith("hhmodel.")]
    for name in _HOOKS.split():
        if any(name in vars(each) for each in foreign):
            refuse(f"overriding {name}()")
    for name in _REFUSED.split():
        if getattr(job, name, None):
            refuse(name)
    for name, value in FIXED_IO.items():
        if bool(getattr(job.env.io, name, value)) != value:
            refuse(f"env.io.{name} = {not value}")
    if not getattr(job.env, "patch_default", True):
        refuse("env.patch_default = False")


def without_effect(job: Any) -> list[str]:
    """The settings that the script changed, though only MODELLER's optimiser has a use for them."""
    honoured = _FAST | {"library_schedule": job.library_schedule} if is_fast(job) else {}
    usual = {
        name: (getattr(Settings, name), honoured.get(name, getattr(Settings, name))) for name in _OPTIMISER.split()
    }
    changed = [name for name, values in usual.items() if getattr(job, name) not in values]
    return changed + ["env.schedule_scale"] * (job.env.schedule_scale is not None)


def several(value: Any) -> list:
    """MODELLER takes one item, several or None."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value] * (value is not None)
