"""A model as ModelCIF, with its templates, alignments, options and predicted quality."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock

import gemmi
import ihm
import ihm.dumper
import ihm.format
import modelcif
import modelcif.alignment
import modelcif.data
import modelcif.dumper
import modelcif.model
import modelcif.protocol
import modelcif.qa_metric
import modelcif.reference
import numpy as np

from hhmodel import __version__
from hhmodel.chemistry import CA, WATERS
from hhmodel.formats.ids import alphafold_id, split_name
from hhmodel.formats.model import ascii_only
from hhmodel.formats.residues import Bond, Part, Residue, model_bonds, model_parts
from hhmodel.formats.rows import merge_rows
from hhmodel.geometry.superposition import fit
from hhmodel.options import Options
from hhmodel.records import Model, Problem, Template

_SOFTWARE = modelcif.Software(
    name="hhmodel",
    classification="model building",
    description="Comparative modelling with probabilistic multi-template restraints",
    location=None,
    version=__version__,
)
_RECORDED_OPTIONS = ("backend", "select", "restraints", "models")  # not paths: they are the user's own
_ATOM_COLUMNS = """group_PDB id type_symbol label_atom_id label_alt_id label_comp_id auth_comp_id label_seq_id
    auth_seq_id pdbx_PDB_ins_code label_asym_id label_entity_id auth_asym_id Cartn_x Cartn_y Cartn_z occupancy
    B_iso_or_equiv pdbx_PDB_model_num"""
_WRITING = Lock()  # ihm has one switch for all its writers

Unit = tuple[modelcif.AsymUnit, list[Residue]]


class _Alignment(modelcif.alignment.Local, modelcif.alignment.Pairwise):
    pass


class _ResidueConfidence(modelcif.qa_metric.Local, modelcif.qa_metric.PLDDT):
    """Predicted CA lDDT of a residue, 0-100"""

    name = "pLDDT"
    software = _SOFTWARE


class _ModelConfidence(modelcif.qa_metric.Global, modelcif.qa_metric.PLDDT):
    """Mean predicted CA lDDT, 0-100"""

    name = "pLDDT"
    software = _SOFTWARE


def cif_text(model: Model, problem: Problem, options: Options, remarks: Sequence[str] = ()) -> str:
    """The model in ModelCIF format. Its confidence is also in the B column."""
    details = ascii_only(" ".join(remark.rstrip(".") + "." for remark in remarks)) or None
    system = modelcif.System(title=f"Comparative model of {ascii_only(model.query.name)}", model_details=details)
    parts = model_parts(model)
    units = _units(model, parts)
    built = modelcif.model.HomologyModel(modelcif.Assembly([unit for unit, _ in units]), name="model")
    if model.confidence is not None:
        for unit, residues in units:
            for seq_id, residue in enumerate(residues, 1):
                if residue.position >= 0:
                    built.qa_metrics.append(_ResidueConfidence(unit.residue(seq_id), round(residue.confidence, 2)))
        built.qa_metrics.append(_ModelConfidence(round(float(model.confidence.mean()), 2)))
    system.model_groups.append(modelcif.model.ModelGroup([built]))

    for template in problem.templates:
        system.alignments += _alignments(model, template, units)
    values = {name: getattr(options, name) for name in _RECORDED_OPTIONS} | {"seed": int(model.seed)}
    parameters = [modelcif.SoftwareParameter(name, value) for name, value in values.items() if value is not None]
    software = modelcif.SoftwareGroup([modelcif.SoftwareWithParameters(_SOFTWARE, parameters)])
    protocol = modelcif.protocol.Protocol()
    inputs = modelcif.data.DataGroup(system.alignments)
    protocol.steps.append(modelcif.protocol.ModelingStep(inputs, built, name="Model building", software=software))
    system.protocols.append(protocol)

    stream = io.StringIO()
    with _unwrapped():
        modelcif.dumper.write(stream, [system], check=False)  # its check would miss the atoms
        _write_atoms(stream, units, system.entities)
        _write_bonds(stream, model_bonds(model, parts), units)
    # The modelcif package calls a target designed unless it has a database entry. Its origin is not known here.
    return re.sub(r"(?m)^(\d+ \d+) designed$", r"\1 ?", stream.getvalue())


@contextmanager
def _unwrapped() -> Iterator[None]:
    """Many readers expect each row on one line. The program that calls us gets its own setting back."""
    with _WRITING:
        before = ihm.format.CifWriter._line_wrap
        ihm.dumper.set_line_wrap(False)
        try:
            yield
        finally:
            ihm.dumper.set_line_wrap(before)


@cache
def _known_components() -> dict[str, ihm.ChemComp]:
    alphabets = ihm.LPeptideAlphabet(), ihm.DNAAlphabet(), ihm.RNAAlphabet()
    return {component.id: component for alphabet in alphabets for component in alphabet.values}


def _component(residue: Residue) -> ihm.ChemComp:
    """What a residue of a polymer is."""
    name, atoms = residue.name, {atom.replace("*", "'") for atom in residue.atom_names}
    if known := _known_components().get(name):
        return known
    if residue.position >= 0:
        return ihm.LPeptideChemComp(name, name, "X")
    if "C1'" in atoms:
        return (ihm.RNAChemComp if "O2'" in atoms else ihm.DNAChemComp)(name, name, "N")
    return ihm.NonPolymerChemComp(name)


def _units(model: Model, parts: list[Part]) -> list[Unit]:
    """Every unit with its residues, polymers first. A ligand is a unit, as are a chain's waters."""
    entities: dict[tuple[str, ...], modelcif.Entity] = {}
    polymers, others, taken = [], [], set()

    def unit_of(components: list[ihm.ChemComp], residues: list[Residue], chain_id: str, suffix: str = "") -> Unit:
        key = (components[0].type, *(each.id for each in components))
        description = ascii_only(model.query.name) if any(each.position >= 0 for each in residues) else None
        description = description or (components[0].id if suffix else "nucleic acid")
        entity = entities.setdefault(key, modelcif.Entity(components, description=description))
        numbers = {k: (residue.number, residue.insertion or None) for k, residue in enumerate(residues, 1)}
        label = (chain_id.strip() or "A") + suffix
        while label in taken:
            label += "X"
        taken.add(label)
        place = {"auth_seq_id_map": numbers, "id": label, "strand_id": chain_id.strip() or label}
        if entity.type == "water":
            return ihm.WaterAsymUnit(entity, len(residues), **place), residues
        return modelcif.AsymUnit(entity, description, **place), residues

    for chain_id, polymer, _ in parts:
        if polymer:
            polymers.append(unit_of([_component(residue) for residue in polymer], polymer, chain_id))
    for chain_id, _, groups in parts:
        for group in (group for group in groups if group.name not in WATERS):
            others.append(unit_of([ihm.NonPolymerChemComp(group.name)], [group], chain_id, str(group.number)))
        if waters := [group for group in groups if group.name in WATERS]:
            others.append(unit_of([ihm.WaterChemComp()], waters, chain_id, "W"))
    return polymers + others


def _alignments(model: Model, template: Template, units: list[Unit]) -> list[_Alignment]:
    """One alignment for each chain that the template covers. Its residues are counted as they are observed."""
    hit, sequence = template.hit, template.chain.sequence
    covered = np.flatnonzero(template.position >= 0)
    mobile = template.chain.xyz[template.position[covered], CA].astype(np.float64)
    rotation, shift = fit(mobile, model.xyz[covered, CA].astype(np.float64), np.ones(len(covered)))
    entry, prediction = split_name(hit.name)[0], alphafold_id(hit.name)
    references = [modelcif.reference.PDB(entry.upper() if len(entry) == 4 else entry)] if entry else []
    references += [modelcif.reference.AlphaFoldDB(prediction)] if prediction else []
    described = modelcif.Template(
        entity=modelcif.Entity(["UNK" if letter in "XJ" else letter for letter in sequence]),
        asym_id=template.chain_id.partition(",")[0] or "A",
        model_num=1,
        transformation=modelcif.Transformation(rotation.round(6).tolist(), shift.round(3).tolist()),
        name=ascii_only(hit.name),
        references=references,
    )
    score = modelcif.alignment.HHblitsEValue(hit.evalue) if np.isfinite(hit.evalue) else None
    alignments = []
    for unit, residues in units:
        place = np.array([residue.position for residue in residues])
        position = np.where(place >= 0, template.position[place], -1)
        inside = np.flatnonzero(position >= 0)
        if not len(inside):
            continue
        members, span = place[inside], slice(inside[0], inside[-1] + 1)
        letters = "".join(model.query.sequence[i] if i >= 0 else "X" for i in place[span])
        row, template_row = merge_rows(letters, [(sequence, position[span])])
        first, last = (inside[[0, -1]] + 1).tolist()
        same = sum(a == b for a, b in zip(row, template_row, strict=True))
        pair = modelcif.alignment.Pair(
            template=described.segment(template_row, *(template.position[members[[0, -1]]] + 1).tolist()),
            target=unit.segment(row, first, last),
            identity=modelcif.alignment.AlignedResiduePairsIdentity(round(100 * same / len(members), 1)),
            score=score,
        )
        alignments.append(_Alignment(f"Alignment to {ascii_only(hit.name)}", [pair]))
    return alignments


def _write_atoms(stream: io.StringIO, units: list[Unit], entities: list[modelcif.Entity]) -> None:
    """The modelcif package would take a sixth of a whole build's time over these rows."""
    quote, symbols = cache(gemmi.cif.quote), set()
    rows: list[str] = []
    for unit, residues in units:
        polymer = unit.entity.is_polymeric()
        chain = f"{quote(unit.id)} {entities.index(unit.entity) + 1} {quote(unit.strand_id)}"
        for seq_id, residue in enumerate(residues, 1):
            kind, name = "ATOM" if residue.standard else "HETATM", quote(residue.name)
            number = f"{residue.number} {quote(residue.insertion) if residue.insertion else '?'}"
            place = f". {name} {name} {seq_id if polymer else '.'} {number} {chain}"
            rest = f"1.00 {residue.confidence:.2f} 1\n"
            for atom, element, (x, y, z) in zip(residue.atom_names, residue.elements, residue.xyz, strict=False):
                symbols.add(symbol := element.upper())
                rows.append(f"{kind} {len(rows) + 1} {symbol} {quote(atom)} {place} {x:.3f} {y:.3f} {z:.3f} {rest}")
    stream.writelines(["loop_\n_atom_type.symbol\n", *(f"{symbol}\n" for symbol in sorted(symbols)), "#\nloop_\n"])
    stream.writelines([*(f"_atom_site.{column}\n" for column in _ATOM_COLUMNS.split()), *rows, "#\n"])


def _write_bonds(stream: io.StringIO, bonds: list[Bond], units: list[Unit]) -> None:
    """The modelcif package has no class for bonds. Their order is not known."""
    places = {
        id(residue): (unit, seq_id if unit.entity.is_polymeric() else None)
        for unit, residues in units
        for seq_id, residue in enumerate(residues, 1)
    }
    between, writer = [bond for bond in bonds if bond.kind != "within"], ihm.format.CifWriter(stream)
    fields = "ptnr#_label_asym_id ptnr#_label_comp_id ptnr#_label_seq_id ptnr#_label_atom_id ptnr#_auth_asym_id"
    fields += " ptnr#_auth_seq_id pdbx_ptnr#_PDB_ins_code ptnr#_symmetry"
    keys = [
        "id",
        "conn_type_id",
        *(key for side in "12" for key in fields.replace("#", side).split()),
        "pdbx_dist_value",
    ]
    with writer.loop("_struct_conn", keys) as loop:
        for serial, bond in enumerate(between, 1):
            values: list[object] = [f"{bond.kind}{serial}", bond.kind]
            for end in bond.ends:
                residue, (unit, seq_id) = end.residue, places[id(end.residue)]
                values += [unit.id, residue.name, seq_id, end.name, unit.strand_id, int(residue.number)]
                values += [residue.insertion or ihm.unknown, "1_555"]
            loop.write(**dict(zip(keys, [*values, bond.length], strict=True)))
    with writer.loop("_struct_conn_type", ["id"]) as loop:
        for kind in dict.fromkeys(bond.kind for bond in between):
            loop.write(id=kind)
    within = (bond.ends for bond in bonds if bond.kind == "within")
    with writer.loop("_chem_comp_bond", ["comp_id", "atom_id_1", "atom_id_2"]) as loop:
        for name, first, second in dict.fromkeys((a.residue.name, *sorted((a.name, b.name))) for a, b in within):
            loop.write(comp_id=name, atom_id_1=first, atom_id_2=second)
