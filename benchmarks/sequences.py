"""From the dev targets' sequences alone: accuracy by each route, the worth of a probability, speed and scale.

    python benchmarks/sequences.py [PART ...] [--every N] [--embeddings DIR]

`hhr`, `realign`, `folder`, `first` and `archive` model each target and give the mean GDT-HA. `archive` serves
the library from a mock on this machine. `probability` checks the hits of each target and of its shuffled sequence.
`batch` times the folder search beside ProMod3. `cold` times new processes with an empty cache, and then the indexing of
the library. `scale` times a long query and an index of 100,000 chains. Times are CPU seconds.
"""

import gzip
import json
import os
import random
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from dev_set import DevSet, load, make_parser, print_table
from serving import HHMODEL

import hhmodel
from hhmodel.chemistry import CA
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.structure import read_structure
from hhmodel.inputs.reading import candidates_from_found
from hhmodel.inputs.searching import search_sequence
from hhmodel.inputs.sequences import read_sequences
from hhmodel.options import Options
from hhmodel.search.index import Index, connected, index_folder
from hhmodel.training.aligner_calibration import same_fold
from hhmodel.training.aligner_examples import embeddings_from

ROUTES = ("hhr", "realign", "folder", "first", "archive")
PARTS = (*ROUTES, "probability", "batch", "cold", "scale")


def fastas(dev: DevSet) -> list[Path]:
    return [search.with_suffix(".fasta") for search in dev.searches]


def first_hit(dev: DevSet, search: Path) -> str:
    entry, chain = read_searches(search)[0].hits[0].name.split("_")
    return f"{dev.structures / entry.lower()}.pdb.gz:{chain}"


def accuracy(dev: DevSet, route: str, folder: Path) -> None:
    scores = []
    with mock_archive(dev, folder) if route == "archive" else nullcontext():
        for target, search, fasta in zip(dev.targets, dev.searches, fastas(dev), strict=True):
            templates = {"first": first_hit(dev, search), "archive": None}.get(route, dev.structures)
            source, model = search if route in ("hhr", "realign") else fasta, folder / route / f"{target}.pdb"
            hhmodel.build(source, templates, model, realign=route == "realign")
            printed = subprocess.check_output(["TMscore", model, dev.native(target)], text=True)
            scores.append(float(re.findall(r"GDT-HA-score= *([\d.]+)", printed)[0]))
    (folder / route / "gdt_ha.txt").write_text(json.dumps(dict(zip(dev.targets, scores, strict=True))))
    print(f"{route}: GDT-HA {np.mean(scores):.4f} on {len(scores)} targets", flush=True)


@contextmanager
def mock_archive(dev: DevSet, folder: Path) -> Iterator[None]:
    """The library as a mirror of the wwPDB. hhmodel tells a file's format by its content, so PDB files will do."""
    listed = folder / "pdb_seqres.txt.gz"
    with gzip.open(listed, "wt") as file:
        for path in sorted(dev.structures.iterdir()):
            structure = read_structure(path)
            for chain in structure.chain_ids():
                sequence = structure.part(structure.members(chain)).sequence
                file.write(f">{path.name[:4]}_{chain} mol:protein length:{len(sequence)}  PROTEIN\n{sequence}\n")

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            return str(listed if path.endswith(listed.name) else dev.structures / f"{Path(path).name[:4]}.pdb.gz")

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        with patch.dict(os.environ, HHMODEL_PDB_URL=address, HHMODEL_CACHE=str(folder / "mock"), no_proxy="127.0.0.1"):
            yield
        server.shutdown()


def probability(dev: DevSet) -> None:
    options, rows, shuffled = Options(templates=(dev.structures,)), [], []
    for target, fasta in zip(dev.targets, fastas(dev), strict=True):
        sequence = read_sequences(fasta)[0].sequence
        native = np.full((len(sequence), 3), np.nan)
        structure = read_structure(dev.native(target))
        native[structure.number[structure.rows] - 1] = structure.polymer.xyz[:, CA]
        found = candidates_from_found(search_sequence(target, sequence, options), fasta, options)
        for template in (found.load(hit) for hit in found.hits if hit.probability > 0.2):
            paired = (template.position >= 0) & ~np.isnan(native[:, 0])
            right = same_fold(native[paired], template.chain.xyz[template.position[paired], CA])
            rows.append((template.hit.probability, right))
        decoy = "".join(random.Random(0).sample(sequence, len(sequence)))
        found = candidates_from_found(search_sequence(target, decoy, options), fasta, options)
        shuffled.append(max(hit.probability for hit in found.hits))
    stated, right = np.array(rows).T
    bands = {
        f"{low:.0%} to {high:.0%}": (stated > low) & (stated <= high)
        for low, high in pairwise([0.2, 0.5, 0.8, 0.95, 1])
    }
    print_table(
        [("probability", "hits", "with the fold"), *((name, b.sum(), right[b].mean()) for name, b in bands.items())]
    )
    print(
        f"Shuffled queries with a probable hit: {sum(p >= 0.5 for p in shuffled)}; the highest: {max(shuffled):.1%}\n"
    )


def measure(*words: object, **settings: str) -> tuple[float, int]:
    """CPU seconds and peak MB of a new process on one thread. A bare Python starts it, or it would inherit our peak."""
    meter = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=2)\n"
    meter += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss * 1024 / 1e6)"
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | settings
    seconds, memory = subprocess.check_output([sys.executable, "-c", meter, *map(str, words)], env=environment).split()
    return float(seconds), round(float(memory))


def batch(dev: DevSet, folder: Path) -> None:
    ours = measure(*dev.build_command(fastas(dev), folder / "batch", "--force"))
    peer = ["/usr/bin/python3", "-B", dev.tools / "promod3_peer.py", "--structures", dev.structures]
    theirs = measure(*peer, "--out", folder / "peer", *dev.searches)
    rows = [
        (name, seconds / len(dev.rows), memory) for name, (seconds, memory) in (("hhmodel", ours), ("ProMod3", theirs))
    ]
    print_table([(f"{len(dev.rows)} targets: ratio {theirs[0] / ours[0]:.1f}", "seconds per model", "MB"), *rows])


def cold(dev: DevSet, folder: Path) -> None:
    fasta, empty = fastas(dev)[0], {"HHMODEL_CACHE": str(folder / "cold")}
    one = [*HHMODEL, "build", fasta, "-t", first_hit(dev, dev.searches[0]), "-o", folder / "one.pdb"]
    measure(*one)  # fills the cache of compiled code
    rows = [
        ("one file", *measure(*one)),
        ("the library, with no index", *measure(*dev.build_command([fasta], folder / "none.pdb"), **empty)),
        ("indexing", *measure(*HHMODEL, "index", dev.structures, **empty)),
        ("the library, indexed", *measure(*dev.build_command([fasta], folder / "indexed.pdb"), **empty)),
    ]
    print_table([(f"{fasta.stem}, {len(read_sequences(fasta)[0].sequence)} residues", "seconds", "MB"), *rows])


def scale(dev: DevSet, folder: Path, copies: int = 25) -> None:
    """The large folder holds links to the library's files, and its index repeats the rows of the library's."""
    (long := folder / "long.fasta").write_text(
        "".join(read_sequences(each)[0].sequence for each in fastas(dev) * 9)[:3000]
    )
    rows = [("3,000 residues", *measure(*dev.build_command([long], folder / "long.pdb")))]
    large, small = folder / "large", index_folder(dev.structures)
    with patch.dict(os.environ, HHMODEL_CACHE=str(folder / "scale")), connected(Index(large).path) as database:
        database.execute("ATTACH ? AS small", [str(small.path)])
        step = database.execute("SELECT max(id) FROM small.chains").fetchone()[0]
        for copy in range(copies):
            shutil.copytree(dev.structures, large / str(copy), copy_function=os.symlink)
            name, key = f"CAST('{copy}/' || {{}} AS BLOB)", f"id + {copy * step}"
            database.execute(f"INSERT INTO files SELECT {name.format('name')}, size, changed, trouble FROM small.files")
            database.execute(
                f"INSERT INTO chains SELECT {key}, {name.format('file')}, chain, sequence FROM small.chains"
            )
            database.execute(f"INSERT INTO encodings SELECT {key}, packed FROM small.encodings")
            database.execute(f"INSERT INTO sketches SELECT {key}, sketch FROM small.sketches")
    words = [*HHMODEL, "build", fastas(dev)[0], "-t", large, "-o", folder / "large.pdb"]
    rows.append((f"{copies * small.chains:,} chains", *measure(*words, HHMODEL_CACHE=str(folder / "scale"))))
    print_table([("search and model", "seconds", "MB"), *rows])


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--embeddings", type=Path, metavar="DIR", help="keep them here, where time is not measured")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the models here")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    dev = load("full", given)
    with TemporaryDirectory() as scratch, embeddings_from(given.embeddings) if given.embeddings else nullcontext():
        (folder := (given.out or Path(scratch)).absolute()).mkdir(parents=True, exist_ok=True)
        index_folder(dev.structures)
        for part in given.parts or PARTS:
            if part in ROUTES:
                accuracy(dev, part, folder)
            elif part == "probability":
                probability(dev)
            else:
                {"batch": batch, "cold": cold, "scale": scale}[part](dev, folder)


if __name__ == "__main__":
    main()
