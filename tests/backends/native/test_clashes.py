import numpy as np
import pytest
from scipy.spatial import cKDTree

import hhmodel
from hhmodel.backends.native.tables import BOND_STEPS
from hhmodel.chemistry import SLOTS, residue_types


@pytest.mark.parametrize("case", ["clashes/g48v.pir", "no-element-column/dimer.ali", "two-states/rho.fasta"])
def test_clashes_that_a_template_leads_into_are_relieved(shared, case):
    """A valine in an inhibitor, a proline in a helix, an arginine folded back on itself."""
    path = shared / "data" / "faults" / case
    model = hhmodel.build(path, path.parent).model
    xyz, types = model.flat_xyz(), residue_types(model.query.sequence)
    atoms = np.flatnonzero(~np.isnan(xyz[:, 0]))
    a, b = atoms[cKDTree(xyz[atoms]).query_pairs(2.25, output_type="ndarray").T]
    a, b = a[a < SLOTS * len(types)], b[a < SLOTS * len(types)]
    (i, first), (j, second) = np.divmod(a, SLOTS), np.divmod(b, SLOTS)
    bonded = (i == j) & (BOND_STEPS[types[i], first, second] <= 2) | (j == i + 1) & (second == 0)
    assert {*zip(i[~bonded].tolist(), j[~bonded].tolist(), strict=True)} <= set(model.disulfides)
