"""Train the builder's refiner: python -m hhmodel.training.refiner BENCH [--steps N] [--fine-tune] [--work DIR]

BENCH holds the benchmark's unpacked sets, full/ and dense/. The networks go to data/builder. Run again after an
interruption, it takes up its drafts and its last checkpoint from the work folder.
"""

import argparse
import json
import pickle
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from hhmodel.backends.native import backbone, side_chains
from hhmodel.backends.native.job import make_job
from hhmodel.backends.native.refiner import FOLDER, STATE, hints_from
from hhmodel.backends.native.scene import describe, join_scenes, set_up
from hhmodel.backends.native.system import make_system
from hhmodel.chemistry import CA, CB, SLOTS, residue_types
from hhmodel.files import write_atomically
from hhmodel.formats.structure import read_structure
from hhmodel.guide import make_guide
from hhmodel.options import Options
from hhmodel.records import Candidates, Template
from hhmodel.restraints.runtime import FORMAT, MANIFEST
from hhmodel.templates.selection import choose
from hhmodel.training.examples import Example, Track, examples_from_searches, near_identical_examples, untracked
from hhmodel.training.export import save_graph
from hhmodel.training.refiner_cases import Case, Draft, Known, draft_answers, known_chain
from hhmodel.training.refiner_fitting import FIGURES, Material, Trainer, draw_batch, run_batch
from hhmodel.training.refiner_network import INPUTS, OUTPUTS, Refiner

STEPS, DRAFTS = 11_000, 3000
WEIGHTS = FOLDER / "refiner.safetensors"
_LENGTHS = range(40, 451)  # of a draft: it has to fit in a batch
_CHECKPOINT = 200  # steps


def is_held_out(name: str) -> bool:
    """One entry in 25, the same on every machine. Its relatives stay in, as a user's target has some in the library."""
    return zlib.crc32(name[:4].lower().encode()) % 25 == 0


def _without_side_chains(template: Template) -> Template:
    xyz = np.where(np.arange(SLOTS)[:, None] < CB, template.chain.xyz, np.float32("nan"))
    return replace(template, chain=replace(template.chain, xyz=xyz, bfactor=np.zeros_like(template.chain.bfactor)))


def make_draft(example: Example, rng: np.random.Generator) -> Draft:
    """The backbone that the builder would show the refiner. Some are from one template, or from backbones alone."""
    templates = example.templates if rng.random() < 0.75 else tuple(map(_without_side_chains, example.templates))
    by_hit = {id(template.hit): template for template in templates}
    hits = tuple(template.hit for template in templates)
    candidates = Candidates(example.query, hits, lambda hit: by_hit[id(hit)], profile_hits=example.profile_hits)
    options = Options(select="first") if rng.random() < 0.12 else Options()
    problem = choose(candidates, options)
    job = make_job(problem, make_guide(problem, options), int(rng.integers(2**31)))
    xyz, length = job.residues(backbone.draft(job, make_system(job)))[:, : CB + 1].astype(np.float32), len(job.types)
    chi = side_chains.likeliest(job.guide, np.arange(length), job.sites.pinned)
    return Draft(job.types, xyz, chi, hints_from(job.guide, xyz[:, CA]), draft_answers(xyz, example.native, job.types))


def make_drafts(examples: Sequence[Example], count: int, track: Track = untracked) -> list[tuple[str, Draft]]:
    """Drafts by the name of their query. One in 15 has a near copy as its template, which is best left alone."""
    rng, usable = np.random.default_rng(0), [example for example in examples if len(example.native) in _LENGTHS]
    drawn = [usable[row] for row in rng.permutation(len(usable))[:count]]
    drawn += near_identical_examples(drawn, len(drawn) // 14)
    return [(example.family, make_draft(example, rng)) for example in track(drawn, "Building drafts")]


def read_library(folders: Sequence[Path], track: Track = untracked) -> Iterator[tuple[str, float, Known]]:
    """The name, resolution and atoms of each chain of 30 whole residues or more."""
    for path in track([path for folder in folders for path in sorted(folder.iterdir())], "Reading chains"):
        file = read_structure(path)
        for chain in (file.part(file.members(name)) for name in file.chain_ids()):
            if np.isfinite(chain.xyz[:, :CB]).all((1, 2)).sum() >= 30:
                yield path.name, chain.resolution, known_chain(chain.xyz, residue_types(chain.sequence))


def _worth(draft: Draft) -> int:
    """How often a draft counts. A hopeless one is only noise, and a nearly perfect one has little to teach."""
    firmness = draft.hints.firmness.mean()
    return 0 if firmness < 0.62 else 2 if firmness < 0.91 else 1


def gather(chains: Sequence[tuple[str, float, Known]], drafts: Sequence[tuple[str, Draft]], held_out: bool) -> Material:
    """The training or the held-out part. For side chains, those at 2 Å count twice, and those beyond 2.5 not at all."""
    own = [(resolution, chain) for name, resolution, chain in chains if is_held_out(name) == held_out]
    whole = [(resolution, chain) for resolution, chain in own if chain.has_side_chains and not resolution > 3]
    return Material(
        whole=[chain for _, chain in whole],
        sharp=[chain for worst in (2.5, 2.0) for resolution, chain in whole if resolution <= worst],
        bare=[chain for _, chain in own if not chain.has_side_chains],
        drafts=[draft for name, draft in drafts if is_held_out(name) == held_out for _ in range(_worth(draft))],
    )


def export(network: Refiner, case: Case, folder: Path) -> None:
    """Write each round as a network of its own, since the atoms move between them. Any case serves as the example."""
    scene = join_scenes([case.scene])
    setting = set_up(scene)
    arrays = describe(scene, setting)._asdict() | case.hints._asdict()
    arrays |= {"types": scene.types[setting.active], "state": np.zeros((len(setting.active), STATE), np.float32)}
    inputs = {name: torch.from_numpy(arrays[name]) for name in INPUTS}
    halves = {name: weight.half() for name, weight in network.state_dict().items()}  # as good, at half the size
    network.load_state_dict(halves)
    axes = {name: {0: "residues"} for name in INPUTS}
    for number, each in enumerate(network.rounds):
        save_graph(each, inputs, axes, OUTPUTS, folder / f"round{number}.onnx")
    write_atomically(folder / WEIGHTS.name, safetensors.torch.save(halves))
    listed = {"refiner": {"weights": sum(weight.numel() for weight in network.parameters())}}
    write_atomically(folder / MANIFEST, json.dumps({"format": FORMAT, "networks": listed}, indent=2) + "\n")


def train_refiner(
    examples: Sequence[Example],
    libraries: Sequence[Path],
    work: Path,
    steps: int = STEPS,
    fine_tune: bool = False,
    folder: Path = FOLDER,
    track: Track = untracked,
    say: Callable[[str], None] = print,
) -> None:
    """Fit the refiner to drafts of the examples and to the chains in the libraries' folders, and write it to `folder`.

    The drafts come from the joint network that ships, so train that first. `work` keeps them, and the checkpoint.
    """
    work.mkdir(parents=True, exist_ok=True)
    stored, checkpoint = work / "refiner-drafts.pickle", work / "refiner-checkpoint.pt"
    if not stored.exists():
        write_atomically(stored, pickle.dumps(make_drafts(examples, DRAFTS, track)))
    chains, drafts = list(read_library(libraries, track)), pickle.loads(stored.read_bytes())
    trainer, rng = Trainer(gather(chains, drafts, False)), np.random.default_rng(1)
    if checkpoint.exists():
        trainer.load(checkpoint)
    elif fine_tune:
        trainer.network.load_state_dict(safetensors.torch.load_file(WEIGHTS))
    for step in track(range(trainer.steps, steps), "Fitting the refiner"):
        trainer.step(step / steps)
        if trainer.steps % _CHECKPOINT == 0:
            trainer.save(checkpoint)
    export(trainer.network, draw_batch(trainer.material, deque(), rng)[0], folder)
    held = gather(chains, drafts, True)
    if held.sharp and held.drafts:
        sums, counts = np.sum([run_batch(trainer.network, draw_batch(held, deque(), rng))[2] for _ in range(24)], 0)
        say("Refiner, held out: " + ", ".join(map("{} {:.3f}".format, FIGURES, sums / counts)))


if __name__ == "__main__":
    from hhmodel.training.run import Display

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--work", type=Path, default=Path("build/training"))
    parser.add_argument("--fine-tune", action="store_true", help="start from the refiner that ships")
    given, display = parser.parse_args(), Display()
    sets = [given.bench / name for name in ("full", "dense")]
    found = [
        each
        for at in sets
        for each in examples_from_searches(at / "train", at / "structures", display.say, display.track)
    ]
    train_refiner(
        found, [at / "structures" for at in sets], given.work, given.steps, given.fine_tune, track=display.track
    )
