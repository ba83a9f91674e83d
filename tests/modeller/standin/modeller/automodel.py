import gzip
import shutil
from pathlib import Path

import gemmi

from modeller import Selection, state

__all__ = ["AutoModel", "LoopModel", "automodel"]


def recorded(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


class AutoModel:
    deviation = 4.0
    output_model_format = "PDB"
    starting_model = ending_model = 1

    def __init__(self, env, alnfile, knowns, sequence, deviation=None, csrfile=None, inifile=None):
        self.env, self.alnfile, self.sequence = env, alnfile, sequence
        self.knowns = [knowns] if isinstance(knowns, str) else list(knowns)
        self.deviation = deviation or self.deviation
        self.inifile, self.my_inifile = f"{sequence}.ini", inifile
        self.csrfile, self.create_restraints = csrfile or f"{sequence}.rsr", not csrfile
        self.calls = []
        state.jobs.append(self)

    def make(self, exit_stage=0):
        self.outputs = []
        self.homcsr(exit_stage)
        if exit_stage >= 1:
            return
        self.rd_restraints()
        selection = self.select_atoms()
        for number in range(self.starting_model, self.ending_model + 1):
            self.single_model(selection, number)

    def homcsr(self, exit_stage):
        self.calls.append("homcsr")
        self.special_patches(None)
        Path(self.inifile).write_bytes(recorded(state.run.ini))
        if self.output_model_format == "MMCIF":
            structure = gemmi.read_pdb(self.inifile, max_line_length=72)
            structure.setup_entities()
            structure.make_mmcif_document().write_file(self.inifile)
        if exit_stage < 2 and self.create_restraints:
            Path(self.csrfile).write_bytes(recorded(state.run.rsr))
            self.special_restraints(None)

    def special_patches(self, aln):
        self.calls.append("special_patches")

    def special_restraints(self, aln):
        self.calls.append("special_restraints")

    def rd_restraints(self):
        self.calls.append("rd_restraints")
        self.restraints_read = Path(self.csrfile).read_bytes()

    def select_atoms(self):
        return Selection(self)

    def single_model(self, selection, number):
        """The model is the start that it was given."""
        self.calls.append("single_model")
        name = shutil.copy(self.inifile, f"{self.sequence}.B9999{number:04}.pdb")
        self.outputs.append({"name": name, "num": number, "failure": None, "molpdf": 100.0 + number})


class LoopModel(AutoModel):
    pass


automodel = AutoModel
