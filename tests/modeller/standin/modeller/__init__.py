"""Stands in for MODELLER in tests. It computes nothing: it replays the files of a run, in the documented call order."""

from types import SimpleNamespace

__all__ = ["Environ", "ModellerError", "Selection", "environ", "log"]

log = SimpleNamespace(verbose=lambda: None)
state = SimpleNamespace(run=None, jobs=[])


def replay(run):
    state.run = run


class ModellerError(Exception):
    pass


class Environ:
    def __init__(self, rand_seed=-8123):
        assert -50000 <= rand_seed <= -2
        self.io = SimpleNamespace(atom_files_directory=[], hetatm=False, water=False)


class Selection:
    def __init__(self, *things):
        self.things = things


environ = Environ
