"""Keeping a structure's header true to its edited residues."""

from typing import Any

import gemmi

from hhmodel.editing.plan import Freedom, Plan
from hhmodel.records import Label

_MISSING = ("REMARK 465", "REMARK 470")  # lists of the residues and atoms without coordinates


def update_header(structure: gemmi.Structure, plan: Plan) -> None:
    """Bring sequences, secondary structure, cis peptides and modified residues up to date. Bonds are `review`'s."""
    given = plan.given
    for number, strand in enumerate(given.strands):
        names = tuple(site.name for site in plan.sites if site.strand == number and site.name)
        if number in plan.sequenced and names != strand.full_sequence:
            _set_sequence(structure, strand.subchain, names)
    if plan.fill_atoms:
        structure.raw_remarks = [line for line in structure.raw_remarks if not line.startswith(_MISSING)]

    kept = {site.member for site in plan.sites}
    deleted = {given.label(member) for member in range(len(given.table.rows)) if member not in kept}
    renamed = {site.label: site.name for i, site in enumerate(plan.sites) if site.freedom and plan.is_substituted(i)}
    rebuilt = {site.label for site in plan.sites if site.freedom == Freedom.ANEW}
    if not (deleted or renamed or rebuilt):
        return

    def stay(*addresses: gemmi.AtomAddress) -> bool:
        for address in addresses:
            address.res_id.name = renamed.get(label_of(address), address.res_id.name)
        return not deleted & set(map(label_of, addresses))

    _keep(structure.helices, [stay(helix.start, helix.end) for helix in structure.helices])
    for sheet in structure.sheets:
        _keep(sheet.strands, [stay(s.start, s.end, s.hbond_atom1, s.hbond_atom2) for s in sheet.strands])
    peptides = [(each.partner_c, each.partner_n) for each in structure.cispeps]
    _keep(structure.cispeps, [stay(*ends) and not rebuilt & set(map(label_of, ends)) for ends in peptides])
    _keep(structure.mod_residues, [label_of(each) not in {*deleted, *renamed} for each in structure.mod_residues])


def label_of(address: Any) -> Label:
    """The residue that a header record points to."""
    return Label(address.chain_name, address.res_id.seqid.num, address.res_id.seqid.icode.strip())


def _keep(records: Any, wanted: list[bool]) -> None:
    for index in reversed(range(len(wanted))):
        if not wanted[index]:
            del records[index]


def _set_sequence(structure: gemmi.Structure, subchain: str, names: tuple[str, ...]) -> None:
    """A chain that shared its entity with others gets one of its own."""
    entity = next((each for each in structure.entities if subchain in each.subchains), None)
    if entity is None or len(entity.subchains) > 1:
        if entity:
            entity.subchains = [each for each in entity.subchains if each != subchain]
        taken = {each.name for each in structure.entities}
        structure.entities.append(gemmi.Entity(next(str(n) for n in range(1, len(taken) + 2) if str(n) not in taken)))
        entity = structure.entities[-1]
        entity.subchains, entity.entity_type = [subchain], gemmi.EntityType.Polymer
    entity.full_sequence, entity.polymer_type = list(names), gemmi.PolymerType.PeptideL
    structure.add_entity_ids(overwrite=True)
