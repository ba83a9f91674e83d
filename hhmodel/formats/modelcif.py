"""A model as ModelCIF, with its templates, alignments, options and predicted quality."""

import io
from collections.abc import Sequence
from functools import cache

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
from hhmodel.chemistry import CA
from hhmodel.formats.ids import split_name
from hhmodel.formats.model import Residue, ascii_only, chain_residues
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
_RECORDED_OPTIONS = ("backend", "select", "restraints", "seed", "models")  # not paths: they are the user's own
_ATOM_COLUMNS = """group_PDB id type_symbol label_atom_id label_alt_id label_comp_id auth_comp_id label_seq_id
    auth_seq_id pdbx_PDB_ins_code label_asym_id label_entity_id auth_asym_id Cartn_x Cartn_y Cartn_z occupancy
    B_iso_or_equiv pdbx_PDB_model_num"""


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
    chains, units = _units(model)
    built = modelcif.model.HomologyModel(modelcif.Assembly([unit for unit, _ in units]), name="model")
    if model.confidence is not None:
        for unit, residues in units[: len(chains)]:
            for seq_id, residue in enumerate(residues, 1):
                built.qa_metrics.append(_ResidueConfidence(unit.residue(seq_id), round(residue.confidence, 2)))
        built.qa_metrics.append(_ModelConfidence(round(float(model.confidence.mean()), 2)))
    system.model_groups.append(modelcif.model.ModelGroup([built]))

    for template in problem.templates:
        system.alignments += _alignments(model, template, chains)
    values = {name: getattr(options, name) for name in _RECORDED_OPTIONS}
    parameters = [modelcif.SoftwareParameter(name, value) for name, value in values.items() if value is not None]
    software = modelcif.SoftwareGroup([modelcif.SoftwareWithParameters(_SOFTWARE, parameters)])
    protocol = modelcif.protocol.Protocol()
    inputs = modelcif.data.DataGroup(system.alignments)
    protocol.steps.append(modelcif.protocol.ModelingStep(inputs, built, name="Model building", software=software))
    system.protocols.append(protocol)

    stream = io.StringIO()
    ihm.dumper.set_line_wrap(False)  # many readers expect each row on one line
    modelcif.dumper.write(stream, [system], check=False)  # its check would miss the atoms
    _write_atoms(stream, units, system.entities)
    _write_disulfides(stream, model, chains)
    return stream.getvalue()


@cache
def _component(name: str) -> ihm.ChemComp:
    known = {component.id: component for component in ihm.LPeptideAlphabet().values}
    return known.get(name) or ihm.LPeptideChemComp(name, name, "X")


def _units(model: Model) -> tuple[dict[int, modelcif.AsymUnit], list[tuple[modelcif.AsymUnit, list[Residue]]]]:
    """The protein chains by index, and every unit with its residues. A ligand is a unit, as are a chain's waters."""
    entities: dict[tuple[str, ...], modelcif.Entity] = {}
    chains, units, others = {}, [], []

    def unit_of(parts: list[ihm.ChemComp], residues: list[Residue], chain_id: str, id: str) -> modelcif.AsymUnit:
        key = (parts[0].type, *(part.id for part in parts))
        description = ascii_only(model.query.name) if isinstance(parts[0], ihm.PeptideChemComp) else parts[0].id
        entity = entities.setdefault(key, modelcif.Entity(parts, description=description))
        numbers = {seq_id: residue.number for seq_id, residue in enumerate(residues, 1)}
        if entity.type == "water":
            return ihm.WaterAsymUnit(entity, len(residues), auth_seq_id_map=numbers, id=id, strand_id=chain_id)
        return modelcif.AsymUnit(entity, description, auth_seq_id_map=numbers, id=id, strand_id=chain_id)

    for chain, chain_id in enumerate(model.query.chain_ids):
        residues, ligands = chain_residues(model, chain)
        if residues:
            chains[chain] = unit_of([_component(residue.name) for residue in residues], residues, chain_id, chain_id)
            units.append((chains[chain], residues))
        for ligand in (ligand for ligand in ligands if ligand.name != "HOH"):
            unit = unit_of([ihm.NonPolymerChemComp(ligand.name)], [ligand], chain_id, f"{chain_id}{ligand.number}")
            others.append((unit, [ligand]))
        if waters := [ligand for ligand in ligands if ligand.name == "HOH"]:
            others.append((unit_of([ihm.WaterChemComp()], waters, chain_id, f"{chain_id}W"), waters))
    return chains, units + others


def _alignments(model: Model, template: Template, chains: dict[int, modelcif.AsymUnit]) -> list[_Alignment]:
    """One alignment for each chain that the template covers. Its residues are counted as they are observed."""
    hit, sequence = template.hit, template.chain.sequence
    covered = np.flatnonzero(template.position >= 0)
    mobile = template.chain.xyz[template.position[covered], CA].astype(np.float64)
    rotation, shift = fit(mobile, model.xyz[covered, CA].astype(np.float64), np.ones(len(covered)))
    entry = split_name(hit.name)[0]
    described = modelcif.Template(
        entity=modelcif.Entity(["UNK" if letter in "XJ" else letter for letter in sequence]),
        asym_id=template.chain_id.partition(",")[0] or "A",
        model_num=1,
        transformation=modelcif.Transformation(rotation.round(6).tolist(), shift.round(3).tolist()),
        name=ascii_only(hit.name),
        references=[modelcif.reference.PDB(entry.upper())] if entry else [],
    )
    score = modelcif.alignment.HHblitsEValue(hit.evalue) if np.isfinite(hit.evalue) else None
    alignments = []
    for chain, unit in chains.items():
        members = covered[model.query.chain[covered] == chain]
        if not len(members):
            continue
        span = slice(members[0], members[-1] + 1)
        row, template_row = merge_rows(model.query.sequence[span], [(sequence, template.position[span])])
        first, last = (members[[0, -1]] - np.searchsorted(model.query.chain, chain) + 1).tolist()
        same = sum(a == b for a, b in zip(row, template_row, strict=True))
        pair = modelcif.alignment.Pair(
            template=described.segment(template_row, *(template.position[members[[0, -1]]] + 1).tolist()),
            target=unit.segment(row, first, last),
            identity=modelcif.alignment.AlignedResiduePairsIdentity(round(100 * same / len(members), 1)),
            score=score,
        )
        alignments.append(_Alignment(f"Alignment to {ascii_only(hit.name)}", [pair]))
    return alignments


def _write_atoms(
    stream: io.StringIO, units: list[tuple[modelcif.AsymUnit, list[Residue]]], entities: list[modelcif.Entity]
) -> None:
    """The modelcif package would take a sixth of a whole build's time over these rows."""
    quote, symbols = cache(gemmi.cif.quote), set()
    rows: list[str] = []
    for unit, residues in units:
        polymer = unit.entity.is_polymeric()
        chain = f"{quote(unit.id)} {entities.index(unit.entity) + 1} {quote(unit.strand_id)}"
        for seq_id, residue in enumerate(residues, 1):
            kind, name = "ATOM" if polymer else "HETATM", quote(residue.name)
            place = f". {name} {name} {seq_id if polymer else '.'} {residue.number} ? {chain}"
            rest = f"1.00 {residue.confidence:.2f} 1\n"
            for atom, element, (x, y, z) in zip(residue.atom_names, residue.elements, residue.xyz, strict=False):
                symbols.add(symbol := element.upper())
                rows.append(f"{kind} {len(rows) + 1} {symbol} {quote(atom)} {place} {x:.3f} {y:.3f} {z:.3f} {rest}")
    stream.writelines(["loop_\n_atom_type.symbol\n", *(f"{symbol}\n" for symbol in sorted(symbols)), "#\nloop_\n"])
    stream.writelines([*(f"_atom_site.{column}\n" for column in _ATOM_COLUMNS.split()), *rows, "#\n"])


def _write_disulfides(stream: io.StringIO, model: Model, chains: dict[int, modelcif.AsymUnit]) -> None:
    """The modelcif package has no class for bonds between residues."""
    query = model.query
    fields = ("label_asym_id", "label_comp_id", "label_seq_id", "label_atom_id", "auth_asym_id", "auth_seq_id")
    keys = [f"ptnr{side}_{field}" for side in (1, 2) for field in fields]
    with ihm.format.CifWriter(stream).loop("_struct_conn", ["id", "conn_type_id", *keys]) as loop:
        for serial, pair in enumerate(model.disulfides, 1):
            values: list[object] = []
            for i in pair:
                unit = chains[query.chain[i]]
                seq_id = int(i - np.searchsorted(query.chain, query.chain[i]) + 1)
                name, atom = ("SEC", "SE") if query.sequence[i] == "U" else ("CYS", "SG")
                values += [unit.id, name, seq_id, atom, unit.strand_id, int(query.numbers[i])]
            loop.write(id=f"disulf{serial}", conn_type_id="disulf", **dict(zip(keys, values, strict=True)))
    if model.disulfides:
        stream.write("_struct_conn_type.id disulf\n")
