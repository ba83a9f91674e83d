"""What scripts cannot have fails by name, and what changes nothing is listed once."""

from pathlib import Path

import pytest
from small_jobs import make

from hhmodel.automodel.native import (
    Alignment,
    AllHModel,
    AutoModel,
    Environ,
    Model,
    Selection,
    forms,
)
from hhmodel.automodel.unsupported import UnsupportedError
from hhmodel.data import EXAMPLE


def overriding(**hooks):
    return lambda: make(type("Mine", (AutoModel,), hooks))


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: setattr(Environ().edat, "density", object()), "env.edat.density"),
        (lambda: Environ().libs.topology.read(file="$(LIB)/top_allh.lib"), "env.libs.topology"),
        (lambda: AllHModel(Environ()), "AllHModel"),
        (lambda: exec("class Mine(base): pass", {"base": AllHModel}), "AllHModel"),
        (lambda: forms.Cosine, "forms.Cosine"),
        (lambda: Alignment(Environ()).salign(feature_weights=[0] * 5 + [1]), "sixth feature"),
        (lambda: Alignment(Environ()).align2d(colour="red"), r"align2d\(colour"),
        (lambda: Model(Environ(), EXAMPLE / "native.pdb.gz").assess_ga341(), "Model.assess_ga341"),
        (lambda: f"{Selection(Model(Environ(), EXAMPLE / 'native.pdb.gz')).energy()[0]:.2f}", "Selection.energy"),
        (overriding(nonstd_restraints=lambda self, aln: None), "nonstd_restraints"),
        (overriding(special_patches=lambda self, aln: self.patch("ACE", self.residues[:1])), "ACE"),
        (overriding(special_patches=lambda self, aln: self.patch("LINK", self.residues[3:5])), "LINK"),
        (overriding(special_restraints=lambda self, aln: self.restraints.rigid_bodies), "restraints.rigid_bodies"),
    ],
)
def test_what_is_not_supported_fails_by_name(use, name):
    with pytest.raises(UnsupportedError, match=name):
        use()
    assert not list(Path().glob("*.pdb"))


def test_settings_that_change_nothing_are_listed_once(capsys):
    for _ in range(2):
        env = Environ()
        env.libs.topology.read(file="$(LIB)/top_heav.lib")
        env.edat.dynamic_sphere = True  # as it is anyway
        env.edat.dynamic_lennard = env.io.hetatom = True
        make(stage=2, settings={"write_intermediates": True}).use_parallel_job([])
    listed = [line.split(": ")[1] for line in capsys.readouterr().out.splitlines() if "changes nothing" in line]
    assert listed == ["env.edat.dynamic_lennard", "env.io.hetatom", "write_intermediates", "use_parallel_job()"]
