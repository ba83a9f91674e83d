"""`hhmodel run`: what a script finds, and how its failures are told."""

import sys
from pathlib import Path

import pytest

from hhmodel.automodel.running import ScriptFailed
from hhmodel.errors import HHModelError


def test_every_way_of_importing_works_for_that_run_only(run):
    Path("beside.py").write_text("from modeller.automodel import automodel\n")
    path, argv = list(sys.path), list(sys.argv)
    names = run(
        """
        import sys, beside, modeller, modeller.optimizers, modeller.salign
        from modeller import soap_protein_od, alignment
        from modeller.automodel import AutoModel, autosched
        from modeller.automodel.assess import DOPE
        from modeller.environ import environ
        from modeller.optimizers import actions, conjugate_gradients, MolecularDynamics
        from modeller.parallel import Job, local_slave, Task
        from modeller.scripts import complete_pdb, cispeptide
        from modeller.selection import selection

        class Square(Task):
            def run(self, value):
                return value**2

        job = Job([local_slave()])
        for value in sys.argv[1:]:
            job.queue_task(Square(int(value)))
        log.none()  # which is not imported
        squares, name = job.run_all_tasks(), __name__
        assert beside.automodel is AutoModel and modeller.Selection is selection and modeller.environ is environ
        """,
        "2",
        "3",
    )
    sys.modules.pop("beside")
    assert (names["squares"], names["name"]) == ([4, 9], "__main__")
    assert not [name for name in sys.modules if name.startswith("modeller")] and (sys.path, sys.argv) == (path, argv)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("print 'done'", "this is Python 2"),
        ("print >> sys.stderr, 1 <> 2", "this is Python 2"),
        ("xrange(3)", "this is Python 2.*write range"),
        ("env = = 1", "invalid syntax"),
        ("Alignment(Environ()).segment_matching()", "Alignment.segment_matching is not supported"),
        ("Model(Environ(), file='1abc')", "no coordinate file for 1abc"),
        ("Alignment(Environ(), file='absent.ali')", "absent.ali: no such file"),
        ("import modeller.mmcif", "modeller.mmcif.*not supported"),
        ("from modeller.scripts import fit", "'fit'.*not supported"),
    ],
)
def test_a_failure_is_one_line_with_its_place(run, line, cause):
    with pytest.raises(HHModelError, match=rf"^script\.py, line 2: .*{cause}[^\n]*$"):
        run(f"from modeller import *\n{line}\n")


def test_the_line_is_the_hooks_own(run, small_run):
    with pytest.raises(KeyError, match="line 5: '99:A' is not among the residues"):
        run(f"""from modeller import *
from modeller.automodel import *
class Mine(AutoModel):
    def special_patches(self, aln):
        self.residues['99:A']
env = Environ()
env.io.atom_files_directory.append({str(small_run.folder)!r})
Mine(env, {str(small_run.alignment)!r}, '1a5z_A', 'part').make()
""")


def test_a_scripts_own_mistake_keeps_its_traceback(run):
    with pytest.raises(
        ScriptFailed, match=r'(?s)^Traceback[^\n]*\n  File "[^"]*script\.py", line 1.*ZeroDivisionError'
    ):
        run("1 / 0")


def test_an_installed_modeller_builds_with_our_restraints(standin, run, small_run):
    standin.replay(small_run)
    original = standin.automodel.AutoModel
    job = run(f"""
        from modeller import *
        from modeller.automodel import *
        env = environ()
        env.io.atom_files_directory = [{str(small_run.folder)!r}]
        job = automodel(env, {str(small_run.alignment)!r}, '1a5z_A', 'part')
        job.make()
    """)["job"]
    assert isinstance(job, original) and job.restraints_read.count(b"R   10") > 500
    assert standin.automodel.AutoModel is original


def test_the_command_passes_on_options_and_the_exit_status(command):
    Path("my script.py").write_text("import sys, modeller\nprint(sys.argv[1:])\nsys.exit(3)\n")
    done = command("run", "my script.py", "-h", "--n", "1")
    assert (done.stdout, done.returncode) == ("['-h', '--n', '1']\n", 3)
