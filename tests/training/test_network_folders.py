import json
import os
import shutil

import numpy as np
import pytest
import torch

from hhmodel.data import NETWORKS
from hhmodel.errors import HHModelError
from hhmodel.restraints import runtime
from hhmodel.restraints.published import MIXTURE_OUTPUTS
from hhmodel.restraints.published_networks import GaussianNetwork, MixtureNetwork
from hhmodel.restraints.runtime import run_network, thread_count
from hhmodel.training.export import load_weights, save_network

FEATURES = np.random.default_rng(0).uniform(0, 2, (7, 3)).astype(np.float32)


def assert_same_outputs(network, folder, name):
    found = run_network(folder, name, features=FEATURES)
    for key, expected in zip(MIXTURE_OUTPUTS, network(torch.from_numpy(FEATURES)), strict=True):
        assert found[key] == pytest.approx(expected.detach().numpy(), abs=1e-5)


def test_an_export_computes_what_pytorch_does_and_replaces_the_last(tmp_path):
    for _ in range(2):
        network = MixtureNetwork()
        save_network(network, {"features": torch.zeros(2, 3)}, {"features": {0: "n"}}, MIXTURE_OUTPUTS, tmp_path, "own")
        assert_same_outputs(network, tmp_path, "own")
    assert sorted(os.listdir(tmp_path)) == ["manifest.json", "own.onnx", "own.safetensors"]
    assert b".py" not in (tmp_path / "own.onnx").read_bytes()


def test_the_shipped_weights_are_those_of_the_shipped_exports():
    assert runtime.SHIPPED.resolve() == NETWORKS.resolve()
    network = MixtureNetwork()
    load_weights(network, None, "mixture_n_o")
    assert_same_outputs(network, None, "mixture_n_o")
    with pytest.raises(HHModelError, match="not the weights"):
        load_weights(GaussianNetwork(), None, "mixture_n_o")


def test_shipped_networks_hold_no_source_paths():
    assert not [path.name for path in NETWORKS.glob("*.onnx") if b'.py"' in path.read_bytes()]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("manifest.json", json.dumps({"format": runtime.FORMAT + 1, "networks": {}}), "upgrade hhmodel"),
        ("manifest.json", "[", "unreadable"),
        ("manifest.json", None, "hhmodel train"),
        ("mixture_n_o.onnx", "text", "not a network"),
        ("mixture_n_o.onnx", None, "no such network"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(tmp_path, file, content, message):
    folder = shutil.copytree(NETWORKS, tmp_path / "networks")
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(HHModelError, match=message):
        run_network(folder, "mixture_n_o", features=FEATURES)


@pytest.mark.parametrize(("asked", "threads"), [("", 3), ("2", 2), ("64", 3), ("0", 3), ("many", 3)])
def test_threads_follow_the_allowed_cores(monkeypatch, asked, threads):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 3)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert thread_count() == threads
