"""Run trained networks without importing PyTorch.

A folder of networks holds manifest.json and, for each network, NAME.onnx (to run) and NAME.safetensors (to train on).
"""

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import onnxruntime

from hhmodel.restraints.errors import NetworkError, is_out_of_memory

onnxruntime.disable_telemetry_events()  # in case it was imported before hhmodel could set its variable

FORMAT = 2  # of the folder, and of the inputs and outputs of its networks
MANIFEST = "manifest.json"

# restraints/ may not import the rest of the package. data/ lies beside it in a checkout and in a wheel alike.
SHIPPED = Path(__file__).parent.parent / "data" / "networks"


def read_manifest(folder: Path) -> dict[str, Any]:
    """The folder's manifest, if this release can use the folder."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        version, _ = int(manifest["format"]), dict(manifest["networks"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NetworkError(f"{path}: missing or unreadable; give a folder written by `hhmodel train`") from error
    if version > FORMAT:
        raise NetworkError(f"{path}: format {version} is newer than this release's {FORMAT}; upgrade hhmodel")
    return manifest


def thread_count() -> int:
    """The cores that this process may use, or fewer if NUMBA_NUM_THREADS or OMP_NUM_THREADS says so."""
    cores: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(asked) or cores) if asked.isdecimal() else cores


@lru_cache(maxsize=32)
def _session(path: Path, changed: int) -> onnxruntime.InferenceSession:
    """`changed` is part of the key, so that a retrained network is read again."""
    read_manifest(path.parent)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # its rounding depends on its threads; callers share out fixed blocks instead
    options.enable_mem_pattern = False  # no two inputs have the same shape, so its plans would only pile up
    # Optimising our small graphs takes as long as running them, and makes them no faster.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # what fails is raised too, and then reported in one line
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower base class
        if is_out_of_memory(error):
            raise MemoryError from error
        raise NetworkError(f"{path}: not a network that ONNX Runtime can load; train it again") from error


def run_network(folder: Path | None, name: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
    """The named outputs of one network, from `folder` or else from those that ship."""
    path = (folder or SHIPPED) / f"{name}.onnx"
    if not path.is_file():
        raise NetworkError(f"{path}: no such network; give a folder that `hhmodel train` has finished")
    session = _session(path, path.stat().st_mtime_ns)
    # The export drops inputs that the network does not use.
    values = session.run(None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()})
    return {output.name: value for output, value in zip(session.get_outputs(), values, strict=True)}
