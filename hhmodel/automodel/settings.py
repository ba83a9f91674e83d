"""AutoModel's attributes, with MODELLER's defaults, and what the native builder makes of each."""

from typing import Any

from hhmodel.automodel.environment import generate, randomize, refine
from hhmodel.automodel.optimizers import autosched
from hhmodel.automodel.unsupported import refuse

# Steps of MODELLER's procedure that have no counterpart: a subclass that overrides one would never be called.
_HOOKS = """homcsr mkhomcsr make_initial_model distance_restraints nonstd_restraints rd_restraints single_model
    multiple_models read_initial_model model_analysis create_topology build_ini_loop loop_restraints single_loop_model
    multiple_loop_models loop_model_analysis"""
# These are not called either, but they only steer MODELLER's optimiser or its log.
_HARMLESS_HOOKS = """check_alignment single_model_pass randomize_initial_structure refine final_refine
    get_refine_actions get_optimize_actions get_loop_actions write_summary read_potential"""
_OPTIMISER = """deviation rand_method library_schedule md_level max_var_iterations repeat_optimization trace_output
    spline_on_site max_ca_ca_distance max_n_o_distance max_sc_mc_distance max_sc_sc_distance write_intermediates
    fit_in_refine refine_hot_only rstrs_refined"""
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


class Settings:
    """What a script may set between the constructor and `make`."""

    starting_model = ending_model = 1
    max_molpdf = 1e7
    blank_single_chain = False
    initial_malign3d = False  # the builder always superposes the templates
    final_malign3d = False
    generate_method = generate.transfer_xyz
    toplib, parlib = "${LIB}/top_heav.lib", "${LIB}/par.lib"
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
    write_intermediates = refine_hot_only = False
    fit_in_refine, rstrs_refined = "NO_FIT", 1

    def very_fast(self) -> None:
        """Build a rougher model in less time."""
        vars(self).update(_FAST)


def is_fast(job: Settings) -> bool:
    """Whether the script asked for speed before all."""
    return job.library_schedule in (autosched.very_fast, autosched.fastest)


def overrides(job: Any, name: str) -> bool:
    """Whether the script's own subclass has this method."""
    return any(name in vars(each) for each in type(job).__mro__ if not each.__module__.startswith("hhmodel."))


def check_supported(job: Any) -> None:
    """Refuse what would change the models in MODELLER, and cannot here."""
    for name in _HOOKS.split():
        if overrides(job, name):
            refuse(f"overriding {name}()")
    job.env.libs.topology.read(job.toplib)
    job.env.libs.parameters.read(job.parlib)


def without_effect(job: Any) -> list[str]:
    """The settings that the script changed, though only MODELLER's optimiser has a use for them."""
    honoured = _FAST | {"library_schedule": job.library_schedule} if is_fast(job) else {}
    usual = {
        name: (getattr(Settings, name), honoured.get(name, getattr(Settings, name))) for name in _OPTIMISER.split()
    }
    changed = [name for name, values in usual.items() if getattr(job, name) not in values]
    changed += [f"{name}()" for name in _HARMLESS_HOOKS.split() if overrides(job, name)]
    others = {
        "generate_method": job.generate_method == generate.generate_xyz,
        "env.schedule_scale": job.env.schedule_scale is not None,
        "env.io.hydrogen": job.env.io.hydrogen,
        "env.patch_default": not job.env.patch_default,
    }
    return changed + [name for name, is_changed in others.items() if is_changed]
