"""Train the builder's refiner, on drafts of the training searches and on the libraries' chains."""

import json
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
from hhmodel.training.examples import Example, Track, near_identical_examples, untracked
from hhmodel.training.export import save_graph
from hhmodel.training.parts import made_in_parts
from hhmodel.training.refiner_cases import Case, Draft, Known, draft_answers, known_chain
from hhmodel.training.refiner_fitting import FIGURES, Material, Trainer, draw_batch, run_batch
from hhmodel.training.refiner_network import INPUTS, OUTPUTS, Refiner

STEPS = 16_000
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
    templates = example.templates if rng.random() < 0.88 else tuple(map(_without_side_chains, example.templates))
    by_hit = {id(template.hit): template for template in templates}
    hits = tuple(template.hit for template in templates)
    candidates = Candidates(example.query, hits, lambda hit: by_hit[id(hit)], profile_hits=example.profile_hits)
    options = Options(select="first") if rng.random() < 0.12 else Options()
    problem = choose(candidates, options)
    job = make_job(problem, make_guide(problem, options), int(rng.integers(2**31)))
    xyz, length = job.residues(backbone.draft(job, make_system(job)))[:, : CB + 1].astype(np.float32), len(job.types)
    chi = side_chains.likeliest(job.guide, np.arange(length), job.sites.pinned)
    return Draft(job.types, xyz, chi, hints_from(job.guide, xyz[:, CA]), draft_answers(xyz, example.native, job.types))


def make_drafts(examples: Sequence[Example], folder: Path, track: Track = untracked) -> list[tuple[str, Draft]]:
    """A draft of each example, by the name of its query, kept in the folder.

    One in 20 is added that has a near copy as its template, which is best left alone.
    """
    usable = [example for example in examples if len(example.native) in _LENGTHS]
    usable += near_identical_examples(usable, len(usable) // 19)

    def make(number: int, rng: np.random.Generator) -> tuple[str, Draft]:
        return usable[number].family, make_draft(usable[number], rng)

    return made_in_parts(make, len(usable), folder, track, "Building drafts")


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
    drafts: Sequence[tuple[str, Draft]],
    libraries: Sequence[Path],
    work: Path,
    steps: int = STEPS,
    fine_tune: bool = False,
    folder: Path = FOLDER,
    track: Track = untracked,
    say: Callable[[str], None] = print,
) -> None:
    """Fit the refiner to the drafts and to the chains in the libraries' folders, and write it to `folder`.

    `work` keeps the checkpoint.
    """
    work.mkdir(parents=True, exist_ok=True)
    chains, checkpoint = list(read_library(libraries, track)), work / "refiner-checkpoint.pt"
    torch.set_flush_denormal(True)
    trainer, rng = Trainer(gather(chains, drafts, False)), np.random.default_rng(1)
    if checkpoint.exists():
        trainer.load(checkpoint)
    elif fine_tune:
        trainer.network.load_state_dict(safetensors.torch.load_file(WEIGHTS))
    for step in track(range(trainer.steps, steps), "Fitting the refiner"):
        trainer.step(step / steps)
        if trainer.steps % _CHECKPOINT == 0:
            trainer.save(checkpoint)
    export(trainer.result(), draw_batch(trainer.material, deque(), rng)[0], folder)
    held = gather(chains, drafts, True)
    if held.sharp and held.drafts:
        sums, counts = np.sum([run_batch(trainer.result(), draw_batch(held, deque(), rng))[2] for _ in range(24)], 0)
        say("Refiner, held out: " + ", ".join(map("{} {:.3f}".format, FIGURES, sums / counts)))
