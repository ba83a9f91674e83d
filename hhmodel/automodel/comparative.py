"""MODELLER's AutoModel as a front on our pipeline."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from hhmodel import __version__, pipeline, records
from hhmodel.assessment.report import flaw_notes
from hhmodel.automodel import fitting, scores, script, script_files, settings, user_restraints
from hhmodel.automodel.addressing import Residue, Topology
from hhmodel.automodel.alignments import Alignment
from hhmodel.automodel.environment import Values, log, several
from hhmodel.automodel.gaps import Gaps
from hhmodel.automodel.knowns import aligned_anew, gather, in_step
from hhmodel.automodel.mirror import Mirror
from hhmodel.automodel.outputs import ADVICE, Output, table
from hhmodel.automodel.selections import Selection
from hhmodel.automodel.structures import CHAIN_NAMES, Model
from hhmodel.automodel.terms import ScriptTerms
from hhmodel.automodel.unsupported import no_effect, refuse, say, say_once
from hhmodel.backends.modeller.start import initial_start
from hhmodel.backends.modeller.topology import in_modeller_order
from hhmodel.chemistry import SLOTS
from hhmodel.errors import HHModelError, InputError
from hhmodel.formats.model import remark_records
from hhmodel.guide import Guide, make_guide, precedence
from hhmodel.inputs.target import CHAIN_IDS
from hhmodel.options import make_options
from hhmodel.records import Problem, Start
from hhmodel.templates.export import file_code

_LAST_MODEL = 9999  # file names have four digits for it
_BATCH = 100  # models that are held in memory before they are written


class AutoModel(settings.Settings, Gaps, Model):
    """Comparative modelling with MODELLER's constructor, attributes, hooks and file names.

    `backend`, `restraints`, `select`, `seed` and `networks` are the options of `hhmodel build`.
    """

    def __init__(
        self,
        env: Any,
        alnfile: str | os.PathLike | Alignment | None,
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
        super().__init__(env)
        self.alnfile, self.knowns = alnfile, several(knowns)
        (self.sequence,) = several(sequence)
        self.root_name, self.assess_methods = root_name or self.sequence, assess_methods
        self.deviation = deviation or self.deviation
        self.library_schedule = library_schedule or self.library_schedule
        self.csrfile, self.create_restraints = csrfile or f"{self.root_name}.rsr", not csrfile
        self.inifile, self.my_inifile = f"{self.root_name}.ini", inifile
        self.output_model_format, self.pdb_ext = "PDB", ".pdb"
        self.outputs: list[Output] = []
        self._searched: Problem | None = None
        self._latest: records.Model | None = None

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

    def default_patches(self, aln: Alignment) -> None:
        """Copy the templates' disulfides."""
        self.patch_ss_templates(aln)

    def special_patches(self, aln: Alignment) -> None:
        """Override to call `patch` and `rename_segments`."""

    def special_restraints(self, aln: Alignment) -> None:
        """Override to call `self.restraints.add`."""

    def select_atoms(self) -> Selection:
        """Override to name the atoms that may move; the others stay as they are in the .ini."""
        return Selection(self)

    def user_after_single_model(self) -> None:
        """Override to act on each model just before it is written."""

    def get_model_filename(self, root_name: str, id1: int, id2: int, file_ext: str) -> str:
        """Override to name the models otherwise."""
        return script_files.default_name(root_name, ".B", id1, id2, file_ext)

    # What scripts and hooks call

    def topology(self) -> Topology:
        """What it holds now."""
        if not self._topology.residues:
            raise InputError("the model has no chains, residues or atoms until make() is called")
        return self._topology

    def read_alignment(self, aln: Alignment | None = None) -> Alignment:
        """The knowns, then the target."""
        aln = Alignment(self.env) if aln is None else aln
        aln.clear()
        gather(aln, self._searched or self.alnfile, [*self.knowns, self.sequence])
        return aln

    def auto_align(self, matrix_file: str = "family.mat", overhang: int = 0, write_fit: bool = False) -> None:
        """Align the knowns by structure and the target to them, write <alnfile>.ali and .pap, and build from that."""
        aln = aligned_anew(self.read_alignment(), write_fit)
        stem = os.fspath(self.alnfile) if isinstance(self.alnfile, str | os.PathLike) else self.root_name
        aln.write(f"{stem}.pap", alignment_format="PAP")
        aln.write(f"{stem}.ali")
        aln.id_table(matrix_file)
        self.alnfile, self._searched = f"{stem}.ali", None

    def patch(self, residue_type: str, residues: Sequence[Residue]) -> None:
        """DISU joins two cysteines, and LINK a chain's last residue to its first."""
        if residue_type.upper() == "LINK":
            self._terms.link(*residues)
        else:
            super().patch(residue_type, residues)

    def _join(self, first: Residue, second: Residue) -> None:
        self._terms.join(first, second)

    def patch_ss_templates(self, aln: Alignment | None = None, io: Any = None) -> None:
        """Join the cysteines whose counterparts a template joins."""
        self._copies_disulfides = True

    patch_ss = patch_ss_templates

    def use_parallel_job(self, job: Any) -> None:
        """The models share this machine's cores in any case, and are those of a serial run."""
        no_effect("use_parallel_job()")

    def set_output_model_format(self, fmt: str) -> None:
        """PDB or MMCIF."""
        if fmt not in ("PDB", "MMCIF"):
            raise InputError(f"the model format is PDB or MMCIF, not {fmt!r}")
        self.output_model_format, self.pdb_ext = fmt, ".pdb" if fmt == "PDB" else ".cif"

    def write(self, file: Any, model_format: str = "PDB", no_ter: bool = False, extra_data: str = "") -> None:
        """Write the latest model, with the script's labels and any changes that it has made."""
        mirror = self.topology()
        model = (self._latest or self._initial) if isinstance(mirror, Mirror) else None
        if (
            model
            and not no_ter
            and np.array_equal(mirror.biso, self._mirror.biso_of(model))
            and (mirror.occ == 1).all()
        ):
            self._write(self._mirror.moved(model), file, model_format, extra_data.splitlines())
        else:
            super().write(file, model_format, no_ter, extra_data)

    # The run

    def make(self, exit_stage: int = 0) -> None:
        """Build the models. With `exit_stage` 2, stop after the .ini; with 1, after the .rsr."""
        self._begin()
        numbers = self._numbers(self.starting_model, self.ending_model)
        self._prepare(self._searched or self._read())
        names = [self.get_model_filename(self.root_name, 9999, number, self.pdb_ext) for number in numbers]
        script_files.check_not_among([] if exit_stage else self._to_write(names, numbers), self._inputs())
        if exit_stage < 2:
            self._read_restraints()
        movable = None
        if not exit_stage and settings.overrides(self, "select_atoms"):
            movable = self._mask(self.select_atoms(), "select_atoms")
        # The initial model costs half a build. Where nothing asks for it, the first model is the .ini.
        start, has_ini = None, bool(exit_stage or self.my_inifile or movable is not None or "xyz" in vars(self._mirror))
        if has_ini:
            initial = self._mirror.moved(self._initial)
            self._write_beside(self.inifile, lambda: self._write(initial, self.inifile, "PDB"))
            is_edited = not np.array_equal(initial.xyz, self._initial.xyz, equal_nan=True)
            start = Start(initial.xyz, movable) if self.my_inifile or movable is not None or is_edited else None
        if exit_stage:
            return
        built = self._build(replace(self._problem, start=start), numbers, 0, self._guide)
        for number, name, model in zip(numbers, names, built, strict=True):
            if not (has_ini or self.outputs):
                self._write_beside(self.inifile, lambda first=model: self._write(first, self.inifile, "PDB"))
            hook = self.user_after_single_model
            self.outputs.append(self._finish(model, name, self.assess_methods, hook, num=number))
            self._after_model(model, self.outputs[-1])
        log.result(table(self.outputs, "models"))

    def _after_model(self, model: records.Model, output: Output) -> None:
        """LoopModel goes on from here."""

    def _begin(self) -> None:
        self.outputs = []
        print(f"hhmodel {__version__}: the backend is hhmodel's {self.hhmodel_options.backend} builder, not MODELLER.")
        settings.check_supported(self)
        no_effect(*self._without_effect())
        if absent := [str(each) for each in self._assessments() if isinstance(each, scores.NotComputed)]:
            say_once(f"{', '.join(dict.fromkeys(absent))}: MODELLER's own, and not computed; {ADVICE}")

    def _without_effect(self) -> list[str]:
        return settings.without_effect(self)

    def _assessments(self) -> list:
        return several(self.assess_methods)

    def _read(self) -> Problem:
        if isinstance(self.alnfile, Alignment) or settings.overrides(self, "read_alignment"):
            path, entries = Path("the alignment"), self.read_alignment().pir_entries()
        else:
            path = script_files.source(self.alnfile or "")
            entries = in_step(self.env, script.read_file(self.env, path), self.knowns, self.sequence)
        problem = script.read_entries(self, entries, self.hhmodel_options, path)
        names = tuple(CHAIN_NAMES[CHAIN_IDS.index(name)] for name in problem.query.chain_ids)
        return replace(problem, query=replace(problem.query, chain_ids=names))

    def _prepare(self, problem: Problem) -> None:
        self._problem, self._latest, self._copies_disulfides = problem, None, False
        for name in ("_guide", "_initial", "_alignment"):
            vars(self).pop(name, None)
        for note in (*problem.notes, *(f"skipped {each.name}: {each.reason}" for each in problem.skipped)):
            say(note)
        if log.detail > 1:
            for template, weight in zip(problem.templates, problem.weights, strict=True):
                say(f"template {template.hit.name}: {template.hit.identity:.0%} identical, weight {weight:.2f}")
        self._mirror = mirror = Mirror(problem.query, problem.ligands)
        mirror.make_xyz, mirror.make_biso = lambda: mirror.xyz_of(self._initial), lambda: mirror.biso_of(self._initial)
        self._show(mirror)
        self._terms = ScriptTerms(mirror, self.restraints)
        self.seq_id = 100 * max(template.hit.identity for template in problem.templates)
        if self.blank_single_chain and len(self.chains) == 1:
            self.chains[0].name = ""
        self._call("default_patches")
        self._call("special_patches")

    def _call(self, hook: str) -> None:
        """Only a script's own hook is worth reading the alignment for."""
        getattr(self, hook)(self._alignment if settings.overrides(self, hook) else None)

    @cached_property
    def _alignment(self) -> Alignment:
        return self.read_alignment()

    @cached_property
    def _guide(self) -> Guide:
        return make_guide(self._problem, self.hhmodel_options)

    @cached_property
    def _initial(self) -> records.Model:
        """The given atoms or a lone template's, completed; with several templates, a quick model."""
        given = script.read_start(self._inifile(), self._problem.query) if self.my_inifile else None
        start = self._problem.start or initial_start(self._problem, self._guide, given)
        options = replace(self.hhmodel_options, backend="native", seed=self._seed(1), models=1)
        problem = replace(self._problem, start=start, quick=True)
        return pipeline.model_problem(problem, options, self.root_name, guide=self._guide).model

    def _inifile(self) -> Path:
        return script_files.atom_file(self.env.io, self.my_inifile or "")

    def _inputs(self) -> list[Path]:
        named = [self.alnfile, None if self.create_restraints else self.csrfile, self.my_inifile and self._inifile()]
        paths = [script_files.path_of(each) for each in named if isinstance(each, str | os.PathLike)]
        return [*paths, *self.restraints.files, *(template.path for template in self._problem.templates)]

    def _to_write(self, names: list[str], numbers: range) -> list[str]:
        return names + [_fitted_name(name) for name in names if self.final_malign3d]

    def _write_beside(self, name: Any, write: Any) -> None:
        """The .ini and the .rsr are by-products, so an input of that name just stays."""
        if script_files.is_among(name, self._inputs()):
            say(f"{name} is an input of this run, so it is not written anew")
        else:
            write()

    def _read_restraints(self) -> None:
        """Take the restraints from the user's csrfile, or ask the script for its own and write the .rsr."""
        if self.create_restraints:
            self._ask_script()
            self._write_beside(self.csrfile, lambda: script_files.write(self.csrfile, self._terms.file(self._guide)))
            return
        self._native_only("csrfile")
        if settings.overrides(self, "special_restraints"):
            say("special_restraints is not called when a csrfile is given, as in MODELLER")
        self._terms.from_file(user_restraints.read(script_files.source(self.csrfile)), os.fspath(self.csrfile))

    def _ask_script(self) -> None:
        self._call("special_restraints")
        if self._terms.from_script():
            self._native_only("special_restraints and patch")

    def _native_only(self, what: str) -> None:
        if self.hhmodel_options.backend != "native":
            raise InputError(f"{what}: the {self.hhmodel_options.backend} backend cannot honour that; use native")

    def _mask(self, selection: Selection, hook: str) -> np.ndarray | None:
        """(L, 14) selected atoms; None if all amino acids are selected whole."""
        if not isinstance(selection, Selection) or not len(selection):
            raise InputError(f"{hook} must return a Selection that has atoms")
        flat, mask = self._mirror.flat, np.zeros((len(self._problem.query.sequence), SLOTS), bool)
        chosen = flat[selection.indices()]
        mask.flat[chosen[(chosen >= 0) & (chosen < mask.size)]] = True
        return None if mask.sum() == np.count_nonzero((flat >= 0) & (flat < mask.size)) else mask

    def _numbers(self, first: int, last: int) -> range:
        if not 0 <= int(first) <= int(last) <= _LAST_MODEL:
            raise InputError(f"starting_model {first} and ending_model {last} must rise, within 0 to {_LAST_MODEL}")
        return range(int(first), int(last) + 1)

    def _seed(self, number: int) -> int:
        """A model depends on its number alone, so jobs can share a range. By default, model 1 is `hhmodel build`'s."""
        return (self.hhmodel_options.seed + super()._seed(number)) % 2**30

    def _build(self, problem: Problem, numbers: range, series: int, guide: Guide | None) -> Iterator[records.Model]:
        """The models of these numbers, in their order, under the script's restraints."""
        if problem.start or settings.is_fast(self):
            self._native_only("inifile, select_atoms, very_fast and LoopModel")
        quick = problem.quick or settings.is_fast(self)
        bounds = self._terms.bounds if self.hhmodel_options.backend == "native" else None
        problem = replace(problem, bounds=bounds, bounds_alone=not self.create_restraints, quick=quick)
        if (
            not problem.start
            and (free := self._terms.room_for_links()).any()
            and (freed := precedence.withdrawn(problem, free))
        ):
            say_once(f"To close the chain, {free.sum()} residues at its ends leave the templates.")
            problem, guide = freed, None
        for first in numbers[::_BATCH]:
            count = min(_BATCH, numbers.stop - first)
            options = replace(self.hhmodel_options, seed=self._seed(first + series), models=count)
            result = pipeline.model_problem(problem, options, self.root_name, guide=guide)
            for note in result.problem.notes[len(problem.notes) :]:
                say_once(note)
            for model in sorted(result.models, key=lambda model: model.seed):
                if start := self._terms.symmetrical(model, problem.start):
                    again, alone = replace(problem, start=start), replace(options, seed=model.seed, models=1)
                    model = pipeline.model_problem(again, alone, self.root_name, guide=guide).model
                yield model

    def _finish(self, model: records.Model, name: str, assessments: Any, hook: Any, **numbers: int) -> Output:
        """Write one model, and describe it."""
        if not model.energy <= self.max_molpdf:
            failure = HHModelError(f"its energy of {model.energy:.0f} exceeds max_molpdf")
            return Output(name=name, failure=failure, **numbers)
        if not self._copies_disulfides and set(model.disulfides) - set(self._terms.bounds.disulfides):
            refuse("overriding default_patches() to leave out the templates' disulfides")
        self._latest, self._topology, mirror = model, self._mirror, self._mirror
        mirror.take(model)
        if unmet := precedence.unmet(self._terms.bounds, model):
            atoms = " ".join(str(mirror.atoms[int(np.argmax(mirror.flat == atom))]) for atom in unmet[0])
            say(f"{name} is far from meeting {len(unmet)} of your restraints; the first is on {atoms}")
        for note in flaw_notes([model], name):
            say(note)
        assert model.confidence is not None
        output = Output(name=name, failure=None, molpdf=model.energy, confidence=float(model.confidence.mean()))
        output |= numbers | {"pdfterms": Values(0.0)}
        output["pdfterms"].update(self._terms.energies())
        hook()
        assessed = dict(each(Selection(self)) for each in several(assessments) if callable(each))
        lines = [f"{key}: {value:.5f}" for key, value in assessed.items() if "DOPE" in key]
        remarks = remark_records(lines + [scores.OWN_TABLE] * bool(lines))
        self.write(name, self.output_model_format, extra_data="\n".join(remarks))
        if self.final_malign3d:
            self._write(fitting.on_first_template(model, self._problem), _fitted_name(name), self.output_model_format)
        return Output(output | assessed)

    def _write(self, model: records.Model, file: Any, model_format: str, remarks: Sequence[str] = ()) -> None:
        model = self._mirror.labelled(model)
        problem = replace(self._problem, query=model.query)
        text = pipeline.result_of([model], problem, self.hhmodel_options, self.root_name).text(model_format)
        if model_format.upper() == "PDB":
            own = "".join(f"{line}\n" for line in (*self.remark.splitlines(), *remarks))
            text = in_modeller_order(text).replace("\nREMARK", f"\n{own}REMARK", 1)
        script_files.write(file, text)


def _fitted_name(name: str) -> str:
    return str(Path(name).with_stem(Path(name).stem + "_fit"))
