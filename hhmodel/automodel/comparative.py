"""MODELLER's AutoModel as a front on our pipeline."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hhmodel import __version__, pipeline
from hhmodel.assessment.report import flaw_notes
from hhmodel.automodel import script, settings, starts, user_restraints
from hhmodel.automodel.addressing import Addressed, Residue, Selection, Topology
from hhmodel.automodel.environment import DEFAULT_RAND_SEED, Values, log
from hhmodel.automodel.outputs import ADVICE, Output, print_table, say
from hhmodel.automodel.unsupported import Names, refuse
from hhmodel.backends.modeller import splines
from hhmodel.backends.modeller.energy import group_energies
from hhmodel.backends.modeller.start import initial_start
from hhmodel.backends.modeller.terms import curve_splines, file_terms, native_terms
from hhmodel.backends.modeller.topology import in_modeller_order
from hhmodel.errors import HHModelError, InputError
from hhmodel.files import write_atomically
from hhmodel.formats.rsr import Restraint, restraints_text
from hhmodel.guide import Guide, make_guide, precedence
from hhmodel.options import MAX_MODELS, make_options
from hhmodel.records import Model, Problem, Start
from hhmodel.templates.export import file_code

ALIGNMENT = Names("aln")  # what hooks are handed; any use of it fails by name
_LAST_MODEL = 9999  # file names have four digits for it


class AutoModel(settings.Settings):
    """Comparative modelling with MODELLER's constructor, attributes, hooks and file names.

    `backend`, `restraints`, `select`, `seed` and `networks` are the options of `hhmodel build`.
    """

    def __init__(
        self,
        env: Any,
        alnfile: str | os.PathLike | None,
        knowns: str | Sequence[str] | None,
        sequence: str,
        deviation: float | None = None,
        library_schedule: Any = None,
        csrfile: str | os.PathLike | None = None,
        inifile: str | os.PathLike | None = None,
        assess_methods: Any = None,
        root_name: str | None = None,
        **options: Any,
    ) -> None:
        self.hhmodel_options = make_options(**{"backend": script.backend_override()} | script.take_options(options))
        if options:
            refuse(f"{type(self).__name__}({next(iter(options))}=...)")
        if self.hhmodel_options.backend == "modeller":
            raise InputError("the MODELLER backend needs MODELLER installed, and `from hhmodel.automodel import *`")
        self.env, self.alnfile, self.knowns, self.sequence = env, alnfile, settings.several(knowns), sequence
        self.root_name, self.assess_methods = root_name or sequence, assess_methods
        self.deviation = deviation or self.deviation
        self.library_schedule = library_schedule or self.library_schedule
        self.csrfile, self.create_restraints = csrfile or f"{self.root_name}.rsr", not csrfile
        self.inifile, self.my_inifile = f"{self.root_name}.ini", inifile
        self.output_model_format, self.pdb_ext = "PDB", ".pdb"
        self.outputs: list[Output] = []
        self._searched: Problem | None = None
        self._topology: Topology | None = None

    @classmethod
    def from_hhr(cls, env: Any, hhr: str | os.PathLike, **keywords: Any) -> Self:
        """Choose the templates from a search. Also takes `query`, `target`, `hits`, `exclude` and `templates`."""
        keywords.setdefault("backend", script.backend_override())
        problem = script.read_search(env, hhr, keywords)
        knowns = [template.hit.name for template in problem.templates]
        job = cls(env, alnfile=hhr, knowns=knowns, sequence=file_code(problem.query.name), **keywords)
        job._searched = problem
        return job

    # Hooks

    def special_patches(self, aln: Any) -> None:
        """Override to call `patch` and `rename_segments`."""

    def special_restraints(self, aln: Any) -> None:
        """Override to call `self.restraints.add`."""

    def select_atoms(self) -> Selection:
        """Override to name the atoms that may move; the others stay as they are in the .ini."""
        return Selection(self)

    def user_after_single_model(self) -> None:
        """Override to act on each model just before it is written."""

    def get_model_filename(self, root_name: str, id1: int, id2: int, file_ext: str) -> str:
        return f"{root_name}.B{id1:04d}{id2:04d}{file_ext}"

    # What hooks call

    chains = property(lambda self: self._labels().chains)
    residues = property(lambda self: self._labels().residues)
    atoms = property(lambda self: self._labels().atoms)

    def residue_range(self, start: str | int, end: str | int) -> Addressed:
        """Both ends are included."""
        first, last = (each if isinstance(each, Residue) else self.residues[each] for each in (start, end))
        if last.index < first.index:
            raise InputError(f"residue_range: {last} comes before {first}")
        return Addressed(self.residues[first.index - 1 : last.index])

    def patch(self, residue_type: str, residues: Sequence[Residue]) -> None:
        if residue_type.upper() != "DISU":
            refuse(f"patch(residue_type={residue_type!r})")
        if len(residues) != 2 or len(set(residues)) != 2 or any(each.name != "CYS" for each in residues):
            raise InputError(f"a disulfide joins two cysteines, not {', '.join(f'{r.name} {r}' for r in residues)}")
        self._disulfides.append((min(each.place for each in residues), max(each.place for each in residues)))

    def rename_segments(self, segment_ids: str | Sequence[str], renumber_residues: int | Sequence[int] = ()) -> None:
        """Name the chains in order, and number each from the given residue on."""
        for chain, name in zip(self.chains, settings.several(segment_ids), strict=False):
            chain.name = name.strip()
        for chain, first in zip(self.chains, settings.several(renumber_residues), strict=False):
            for number, residue in enumerate(chain.residues, first):
                residue.num = str(number)

    def set_output_model_format(self, fmt: str) -> None:
        if fmt not in ("PDB", "MMCIF"):
            raise InputError(f"the model format is PDB or MMCIF, not {fmt!r}")
        self.output_model_format, self.pdb_ext = fmt, ".pdb" if fmt == "PDB" else ".cif"

    def write(self, file: str | os.PathLike, model_format: str = "PDB") -> None:
        """Write the latest model."""
        topology = self._labels()
        if topology.model is None:
            raise InputError("there is no model to write yet")
        self._write(topology.model, Path(file), model_format)

    # The run

    def make(self, exit_stage: int = 0) -> None:
        """Build the models. With `exit_stage` 2, stop after the .ini; with 1, after the .rsr."""
        self._begin()
        if self._searched:
            self._prepare(self._searched)
        elif isinstance(self.alnfile, str | os.PathLike):
            self._prepare(script.read_alignment(self, Path(self.alnfile), self.hhmodel_options))
        else:
            refuse(f"an alnfile of type {type(self.alnfile).__name__}")
        problem, topology = self._problem, self._labels()
        guide = make_guide(problem, self.hhmodel_options)
        given = starts.read_start(Path(self.my_inifile), problem.query) if self.my_inifile else None
        topology.model = initial = self._initial(guide, given)
        if not (self.my_inifile and Path(self.my_inifile).resolve() == Path(self.inifile).resolve()):
            self._write(initial, Path(self.inifile), "PDB")
        if exit_stage >= 2:
            return
        self._read_restraints(guide)
        if exit_stage == 1:
            return
        movable = self._mask(self.select_atoms(), "select_atoms")
        start = Start(initial.xyz, movable) if given is not None or movable is not None else None
        numbers = self._numbers(self.starting_model, self.ending_model)
        for number, model in zip(numbers, self._build(replace(problem, start=start), numbers, 0, guide), strict=True):
            name = self.get_model_filename(self.root_name, 9999, number, self.pdb_ext)
            self.outputs.append(
                self._finish(model, name, self.assess_methods, self.user_after_single_model, num=number)
            )
            self._after_model(model, self.outputs[-1])
        if log.detail:
            print_table(self.outputs)

    def _after_model(self, model: Model, output: Output) -> None:
        """LoopModel goes on from here."""

    def _begin(self) -> None:
        self.outputs = []
        backend = self.hhmodel_options.backend
        print(f"hhmodel {__version__}: the backend is hhmodel's {backend} builder, not MODELLER.")
        settings.check_supported(self)
        if names := self._without_effect():
            say(f"{', '.join(names)}: only MODELLER has a use for that, so it changes nothing here")
        if scores := [each for each in self._assessments() if not callable(each)]:
            say(f"{', '.join(dict.fromkeys(map(str, scores)))}: MODELLER's own, and not imitated; {ADVICE}")

    def _without_effect(self) -> list[str]:
        return settings.without_effect(self)

    def _assessments(self) -> list:
        return settings.several(self.assess_methods)

    def _prepare(self, problem: Problem) -> None:
        self._problem = problem
        for note in (*problem.notes, *(f"skipped {each.name}: {each.reason}" for each in problem.skipped)):
            say(note)
        if log.detail > 1:
            for template, weight in zip(problem.templates, problem.weights, strict=True):
                say(f"template {template.hit.name}: {template.hit.identity:.0%} identical, weight {weight:.2f}")
        self._topology = Topology(problem.query, problem.ligands)
        if self.blank_single_chain and len(self.chains) == 1:
            self.chains[0].name = ""
        self.restraints = user_restraints.RestraintList()
        self._disulfides: list[tuple[int, int]] = []
        self._records: list[Restraint] = []  # all that the .rsr holds
        self._splines: splines.Splines | None = None
        self.special_patches(ALIGNMENT)

    def _initial(self, guide: Guide, given: np.ndarray | None) -> Model:
        problem = replace(self._problem, start=initial_start(self._problem, guide, given), quick=True)
        options = replace(self.hhmodel_options, backend="native", seed=self._seed(1), models=1)
        return pipeline.model_problem(problem, options, self.root_name, guide=guide).model

    def _labels(self) -> Topology:
        if self._topology is None:
            raise InputError("the model has no chains, residues or atoms until make() is called")
        return self._topology

    def _read_restraints(self, guide: Guide) -> None:
        """Take the restraints from the user's csrfile, or ask the script for its own and write the .rsr."""
        flat = self._labels().flat
        if self.create_restraints:
            self._ask_script()
            self._records, self._splines = self.restraints.records, curve_splines(guide, flat)
            head, own = restraints_text(self._records).encode().split(b"\n", 1)
            write_atomically(Path(self.csrfile), b"".join([head, b"\n", splines.text(self._splines), own]))
            return
        self._native_only("csrfile")
        if type(self).special_restraints is not AutoModel.special_restraints:
            say("special_restraints is not called when a csrfile is given, as in MODELLER")
        self._records = user_restraints.read(Path(self.csrfile))
        terms, unused = file_terms(self._records, flat, str(self.csrfile))
        if unused:
            say(f"{self.csrfile}: the builder's own stereochemistry and torsions stand for {unused} of its restraints")
        self._terms = replace(terms, disulfides=(*terms.disulfides, *self._disulfides))

    def _ask_script(self) -> None:
        self.special_restraints(ALIGNMENT)
        if self.restraints.records or self._disulfides:
            self._native_only("special_restraints and patch")
        terms = native_terms(self.restraints.records, self._labels().flat, "special_restraints")
        self._terms = replace(terms, disulfides=tuple(self._disulfides))

    def _native_only(self, what: str) -> None:
        if self.hhmodel_options.backend != "native":
            raise InputError(f"{what}: the {self.hhmodel_options.backend} backend cannot honour that; use native")

    def _mask(self, selection: Selection, hook: str) -> np.ndarray | None:
        """(L, 14) selected atoms; None if all amino acids are selected whole."""
        if not isinstance(selection, Selection) or not len(selection):
            raise InputError(f"{hook} must return a Selection that has atoms")
        flat, mask = self._labels().flat, np.zeros((len(self._problem.query.sequence), 14), bool)
        chosen = flat[[atom.index - 1 for atom in selection]]
        mask.flat[chosen[(chosen >= 0) & (chosen < mask.size)]] = True
        return None if mask.sum() == np.count_nonzero((flat >= 0) & (flat < mask.size)) else mask

    def _numbers(self, first: int, last: int) -> range:
        if not 0 <= first <= last <= _LAST_MODEL or last - first >= MAX_MODELS:
            raise InputError(
                f"starting_model {first} and ending_model {last} must rise, "
                f"lie within 0 to {_LAST_MODEL}, and span at most {MAX_MODELS} models"
            )
        return range(first, last + 1)

    def _seed(self, number: int) -> int:
        """A model depends on its number alone, so jobs can share a range. By default, model 1 is `hhmodel build`'s."""
        series = getattr(self.env, "rand_seed", DEFAULT_RAND_SEED) - DEFAULT_RAND_SEED
        return (self.hhmodel_options.seed + series * 10_000 + number - 1) % 2**30

    def _build(self, problem: Problem, numbers: range, series: int = 0, guide: Guide | None = None) -> list[Model]:
        """The models of these numbers, in their order, under the script's restraints."""
        if problem.start or settings.is_fast(self):
            self._native_only("inifile, select_atoms, very_fast and LoopModel")
        bounds = self._terms if self.hhmodel_options.backend == "native" else None
        problem = replace(problem, bounds=bounds, bounds_alone=not self.create_restraints, quick=settings.is_fast(self))
        options = replace(self.hhmodel_options, seed=self._seed(numbers[0] + series), models=len(numbers))
        result = pipeline.model_problem(problem, options, self.root_name, guide=guide)
        for note in result.problem.notes[len(problem.notes) :]:
            say(note)
        return sorted(result.models, key=lambda model: model.seed)

    def _finish(self, model: Model, name: str, assessments: Any, hook: Any, **numbers: int) -> Output:
        """Write one model, and describe it."""
        if not model.energy <= self.max_molpdf:
            return Output(
                name=name, failure=HHModelError(f"its energy of {model.energy:.0f} exceeds max_molpdf"), **numbers
            )
        topology = self._labels()
        topology.model = model
        hook()
        if unmet := precedence.unmet(self._terms, model):
            atoms = " ".join(str(self.atoms[int(np.argmax(topology.flat == atom))]) for atom in unmet[0])
            say(f"{name} is far from meeting {len(unmet)} of your restraints; the first is on {atoms}")
        self._write(model, Path(name), self.output_model_format)
        if self.final_malign3d:
            fitted = starts.on_first_template(model, self._problem)
            self._write(fitted, Path(name).with_stem(Path(name).stem + "_fit"), self.output_model_format)
        for note in flaw_notes([model], name):
            say(note)
        assert model.confidence is not None
        output = Output(name=name, failure=None, molpdf=model.energy, confidence=float(model.confidence.mean()))
        output |= numbers | {"pdfterms": Values(0.0)}
        output["pdfterms"].update(group_energies(self._records, topology.xyz))
        for group, value in splines.group_energies(self._splines, topology.xyz).items() if self._splines else ():
            output["pdfterms"][group] += value
        output.update(each(Selection(self)) for each in settings.several(assessments) if callable(each))
        return output

    def _write(self, model: Model, path: Path, model_format: str) -> None:
        model = self._labels().labelled(model)
        problem = replace(self._problem, query=model.query)
        result = pipeline.result_of([model], problem, self.hhmodel_options, self.root_name)
        is_pdb = model_format == "PDB"
        write_atomically(path, in_modeller_order(result.text()) if is_pdb else result.text("cif"))
