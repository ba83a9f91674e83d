"""The twenty amino acids. Every residue has 14 atom slots, in wwPDB order; a flat atom index is 14 * residue + slot."""

import numpy as np

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
SLOTS = 14
N, CA, C, O, CB = range(5)  # noqa: E741
GLY, PRO, CYS = (AMINO_ACIDS.index(letter) for letter in "GPC")

# Each side-chain atom beyond CB is followed by the atom that it hangs from.
_RESIDUES = {
    "ALA": "",
    "CYS": "SG:CB",
    "ASP": "CG:CB OD1:CG OD2:CG",
    "GLU": "CG:CB CD:CG OE1:CD OE2:CD",
    "PHE": "CG:CB CD1:CG CD2:CG CE1:CD1 CE2:CD2 CZ:CE1",
    "GLY": "",
    "HIS": "CG:CB ND1:CG CD2:CG CE1:ND1 NE2:CD2",
    "ILE": "CG1:CB CG2:CB CD1:CG1",
    "LYS": "CG:CB CD:CG CE:CD NZ:CE",
    "LEU": "CG:CB CD1:CG CD2:CG",
    "MET": "CG:CB SD:CG CE:SD",
    "ASN": "CG:CB OD1:CG ND2:CG",
    "PRO": "CG:CB CD:CG",
    "GLN": "CG:CB CD:CG OE1:CD NE2:CD",
    "ARG": "CG:CB CD:CG NE:CD CZ:NE NH1:CZ NH2:CZ",
    "SER": "OG:CB",
    "THR": "OG1:CB CG2:CB",
    "VAL": "CG1:CB CG2:CB",
    "TRP": "CG:CB CD1:CG CD2:CG NE1:CD1 CE2:CD2 CE3:CD2 CZ2:CE2 CZ3:CE3 CH2:CZ2",
    "TYR": "CG:CB CD1:CG CD2:CG CE1:CD1 CE2:CD2 CZ:CE1 OH:CZ",
}
RESIDUE_NAMES = tuple(_RESIDUES)
_HANGS_FROM = [
    dict(atom.split(":") for atom in f"N:N CA:N C:CA O:C {'' if name == 'GLY' else 'CB:CA'} {atoms}".split())
    for name, atoms in _RESIDUES.items()
]
ATOM_NAMES = tuple(tuple(atoms) for atoms in _HANGS_FROM)
SG = ATOM_NAMES[CYS].index("SG")
HAS_ATOM = np.array([[slot < len(names) for slot in range(SLOTS)] for names in ATOM_NAMES])  # (20, 14)
# (20, 14) slot of the bonded atom that is nearer to N; 0 in unused slots
PARENT = np.array(
    [[list(atoms).index(p) for p in atoms.values()] + [0] * (SLOTS - len(atoms)) for atoms in _HANGS_FROM]
)
# Bonds that close a ring, and so are not in PARENT
RING_BONDS = {"PHE": ["CE2 CZ"], "TYR": ["CE2 CZ"], "HIS": ["CE1 NE2"], "TRP": ["NE1 CE2", "CZ3 CH2"], "PRO": ["CD N"]}

CHI_COUNT = np.array([0, 1, 2, 3, 2, 0, 2, 2, 4, 2, 3, 2, 2, 3, 4, 1, 1, 1, 2, 2])  # (20,)
# (20, 7) slots along the side chain: χn is the dihedral of entries n - 1 to n + 2. Only Ile's path skips a slot.
CHI_PATH = np.array([[N, CA, CB, 5, 7 if name == "ILE" else 6, 7, 8] for name in RESIDUE_NAMES])

# The letter of each residue name. Force fields name residues by their protonation state.
_STATES = {"H": "HSD HSE HSP HID HIE HIP", "C": "CYX CYM", "D": "ASH", "E": "GLH", "K": "LYN LSN"}
LETTERS = dict(zip(RESIDUE_NAMES, AMINO_ACIDS, strict=True)) | {
    name: letter for letter, names in _STATES.items() for name in names.split()
}
WATERS = frozenset({"HOH", "DOD", "WAT", "H2O", "SOL", "TIP", "TIP3"})  # residue names
RIBONUCLEOTIDES, DEOXYNUCLEOTIDES = frozenset("ACGU"), frozenset({"DA", "DC", "DG", "DT"})

# Letters outside the twenty are built as their nearest relative; writers give them their own names back.
_STAND_INS = {"U": "C", "O": "K"}
_TYPE_OF_BYTE = np.array([max(AMINO_ACIDS.find(_STAND_INS.get(chr(b), chr(b))), 0) for b in range(256)], np.int64)


def residue_types(sequence: str) -> np.ndarray:
    """Index into AMINO_ACIDS of each upper-case letter. U counts as Cys, O as Lys, and X, B, Z and J as Ala."""
    return _TYPE_OF_BYTE[np.frombuffer(sequence.encode("ascii"), np.uint8)]
