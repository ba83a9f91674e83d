import gemmi
import numpy as np

from hhmodel.backends.native.side_chains import with_side_chains
from hhmodel.chemistry import CA, CB, SLOTS, O, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.angles import backbone_torsions, chi_angles, ideal_cb
from hhmodel.geometry.peptides import with_backbone
from hhmodel.guide.equivalence import own_slots, thread

CHAIN = read_chain(EXAMPLE / "native.pdb.gz")
TYPES = residue_types(CHAIN.sequence)


def off(a, b):
    return np.linalg.norm(a - b, axis=-1)


def test_phi_and_psi_are_gemmis():
    residues = gemmi.read_structure(str(EXAMPLE / "native.pdb.gz"))[0][0]
    expected = [gemmi.calculate_phi_psi(residues[i - 1], residues[i], residues[i + 1]) for i in range(1, 100)]
    np.testing.assert_allclose(backbone_torsions(CHAIN.xyz)[1:100, :2], expected, atol=1e-3)


def test_no_torsion_spans_a_break():
    torsions = backbone_torsions(np.delete(CHAIN.xyz, [50, 51, 52], axis=0))
    assert np.isnan(torsions[49:51]).tolist() == [[False, True, False], [True, False, True]]


def test_side_chains_rebuilt_from_their_chi_angles_lie_on_the_real_ones():
    xyz, chi = own_slots(CHAIN.sequence, CHAIN.xyz)
    assert np.nanmedian(off(ideal_cb(CHAIN.xyz), CHAIN.xyz[:, CB])) < 0.2
    bare = np.where(np.arange(14)[:, None] > CB, np.nan, xyz)
    errors = off(with_side_chains(bare, TYPES, chi), xyz)[:, CB + 1 :]
    for kind in np.unique(TYPES[~np.isnan(chi[:, 0])]):
        assert np.nanmedian(errors[kind == TYPES]) < 0.3


def test_valine_takes_the_place_of_isoleucine():
    """The commonest rotamers, χ1 = -60° in Ile and 180° in Val, put their two γ carbons in the same places."""
    isoleucine = CHAIN.xyz[residue_types("I")[0] == TYPES]
    kinds = [np.full(len(isoleucine), kind) for kind in residue_types("VI")]
    turned = thread(*kinds, isoleucine)[1][:, 0] - chi_angles(isoleucine, kinds[1])[:, 0]
    assert (np.cos(turned + np.radians(123)) > 0.97).all()


def test_a_backbone_is_found_under_its_trace():
    trace = np.where(np.arange(SLOTS)[:, None] == CA, CHAIN.xyz, np.float32("nan"))
    errors = off(with_backbone(trace), CHAIN.xyz)[2:-2, : O + 1]
    assert not np.isnan(errors).any()
    assert (np.median(errors, axis=0) < [0.2, 0.001, 0.2, 0.5]).all()
