"""ESM-2 35M, which turns a sequence into a vector for each residue. Its graph ships; its weights are fetched once."""

import logging
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from hhmodel.errors import MissingProgramError
from hhmodel.formats.rows import codes
from hhmodel.restraints.runtime import SHIPPED

REPOSITORY, REVISION = "facebook/esm2_t12_35M_UR50D", "6fbf070e65b0b7291e7bbcd451118c216cff79d8"
WEIGHTS = "model.safetensors"
SETTING = "HHMODEL_LANGUAGE_MODEL"  # names a folder that holds WEIGHTS
GRAPH = SHIPPED.parent / "aligner" / "language.onnx"
LAYERS, WIDTH = 12, 480
WINDOW = 1022  # residues: the most that it was trained on
_OVERLAP = 256  # residues that neighbouring windows share, at least
_COPIED, _SHORTEST_DOMAIN = 20, 40  # identical residues that mark a copy, and how far apart

_START, _END, _ALPHABET = 0, 2, "LAGVSERTIDPKQNFYMHWCX"
_TOKENS = np.array([4 + _ALPHABET.find(chr(byte)) % len(_ALPHABET) for byte in range(256)])  # other letters are X
_UNMASKED = 1 - 0.15 * 0.8  # the model scales its input by the share of residues that training left unmasked
_BY_HAND = f"put {WEIGHTS} from https://huggingface.co/{REPOSITORY} into a folder, and name that in {SETTING}"


def embed(sequence: str) -> np.ndarray:
    """(L, WIDTH) float32 embeddings of an upper-case sequence."""
    return np.concatenate([_embed_piece(piece) for piece in _without_repeats(sequence)])


def _without_repeats(sequence: str) -> Iterator[str]:
    """The sequence, cut where a domain starts again. Shown two copies, the model only looks one up in the other."""
    start = at = 0
    while at + _COPIED <= len(sequence):
        first = sequence.find(sequence[at : at + _COPIED], start, at)
        if first >= 0 and at - first >= _SHORTEST_DOMAIN:
            # The copy may start earlier, before a mutation.
            while first > start and any(sequence[at - k] == sequence[first - k] for k in (1, 2)):
                at, first = at - 1, first - 1
            yield sequence[start:at]
            start = at
        at += 1
    yield sequence[start:]


def _embed_piece(sequence: str) -> np.ndarray:
    """A long sequence is read in overlapping windows, which fade into each other."""
    tokens, length = _TOKENS[codes(sequence)], len(sequence)
    size = min(length, WINDOW)
    windows = 1 + -(-(length - size) // (WINDOW - _OVERLAP))
    fade = np.minimum(np.arange(size, 0, -1), np.arange(1, size + 1)).astype(np.float32)[:, None]
    total, weight = np.zeros((length, WIDTH), np.float32), np.zeros((length, 1), np.float32)
    for start in np.linspace(0, length - size, windows).astype(int):
        window = np.r_[_START, tokens[start : start + size], _END]
        total[start : start + size] += fade * session().run(None, {"tokens": window[None]})[0][0, 1:-1]
        weight[start : start + size] += fade
    return total / weight


def weights_file() -> Path:
    """The weights: in the user's folder, or in the hub's cache, fetched if need be. Raises MissingProgramError."""
    if folder := os.environ.get(SETTING):
        if not (path := Path(folder).expanduser() / WEIGHTS).is_file():
            raise MissingProgramError(f"{SETTING}: there is no {path}; {_BY_HAND}")
        return path
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the client is imported
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(REPOSITORY, WEIGHTS, revision=REVISION), str):
        return Path(cached)
    logging.getLogger("hhmodel").warning(f"Fetching the language model {REPOSITORY} (130 MB). That happens once.")
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, WEIGHTS, revision=REVISION, token=False))
    except Exception as error:  # the client lets those of its HTTP library and of the disk through
        raise MissingProgramError(f"cannot fetch the language model ({type(error).__name__}); {_BY_HAND}") from error


def graph_weights(path: Path) -> dict[str, np.ndarray]:
    """The published weights as the graph takes them: matrices in 8 bits, with a scale for each output."""
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        frequencies = file.get_tensor("esm.encoder.layer.0.attention.self.rotary_embeddings.inv_freq")
        angles = np.arange(WINDOW + 2, dtype=np.float32)[:, None] * frequencies
        words = file.get_tensor("esm.embeddings.word_embeddings.weight") * np.float32(_UNMASKED)
        weights = {"words": words, "cos": np.cos(angles), "sin": np.sin(angles)}
        for key in file.keys():  # noqa: SIM118
            if key.startswith("esm.encoder.") and key.endswith(("weight", "bias")):
                name, value = key.removeprefix("esm.encoder.").removeprefix("layer."), file.get_tensor(key)
                if value.ndim == 2:
                    scale = weights[name.replace("weight", "scale")] = np.abs(value).max(1) / np.float32(127)
                    value = np.rint(value / scale[:, None]).astype(np.int8).T
                weights[name] = np.ascontiguousarray(value)
    return weights


@cache
def session() -> onnxruntime.InferenceSession:
    """The loaded model. Threads may share it."""
    path = weights_file()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # as for the other networks: one seed, one model, whatever the cores
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    options.add_session_config_entry("session.x64quantprecision", "1")  # no overflow on CPUs without VNNI
    try:
        weights = graph_weights(path)
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(value) for value in weights.values()]
        options.add_external_initializers(list(weights), values)
        return onnxruntime.InferenceSession(GRAPH.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # neither library's errors have a narrower base class
        raise MissingProgramError(f"{path} is damaged, or is not the weights of {REPOSITORY}; {_BY_HAND}") from error
