"""Write trained networks into a folder that `run_network` reads, and read their weights back."""

import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from hhmodel import __version__
from hhmodel.files import write_atomically
from hhmodel.restraints.errors import NetworkError
from hhmodel.restraints.runtime import FORMAT, MANIFEST, SHIPPED, read_manifest


class _Positional(torch.nn.Module):
    """The exporter wants the axes laid out as the signature is. This gives every network the same one."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.network(*inputs)


def save_graph(
    module: torch.nn.Module,
    example_inputs: Mapping[str, torch.Tensor],
    dynamic_axes: Mapping[str, Mapping[int, str]],
    output_names: Sequence[str],
    path: Path,
) -> None:
    """Export the module to ONNX. It is left on the CPU, in evaluation mode.

    example_inputs are the arguments of `forward`, by name and in order. dynamic_axes names the axes whose size varies,
    as in {"xyz": {0: "templates"}}; the examples need at least 2 entries along each.
    """
    module.cpu().eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Positional(module).eval(),
            tuple(tensor.cpu() for tensor in example_inputs.values()),
            input_names=list(example_inputs),
            output_names=list(output_names),
            dynamic_shapes=(tuple(dict(dynamic_axes.get(key, {})) for key in example_inputs),),
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # it holds stack traces, with this machine's paths
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, program.model_proto.SerializeToString())


def save_network(
    module: torch.nn.Module,
    example_inputs: Mapping[str, torch.Tensor],
    dynamic_axes: Mapping[str, Mapping[int, str]],
    output_names: Sequence[str],
    folder: Path,
    name: str,
) -> None:
    """Add NAME.onnx, as `save_graph` makes it, and NAME.safetensors to the folder and its manifest."""
    save_graph(module, example_inputs, dynamic_axes, output_names, folder / f"{name}.onnx")
    weights = {key: tensor.contiguous() for key, tensor in module.state_dict().items()}
    write_atomically(folder / f"{name}.safetensors", safetensors.torch.save(weights))

    networks = read_manifest(folder)["networks"] if (folder / MANIFEST).exists() else {}
    networks[name] = {"hhmodel": __version__, "weights": sum(weight.numel() for weight in module.parameters())}
    manifest = {"format": FORMAT, "networks": networks}
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=2, sort_keys=True) + "\n")


def load_weights(module: torch.nn.Module, folder: Path | None, name: str) -> None:
    """Give the module the weights saved under this name, from `folder` or else from those that ship."""
    path = (folder or SHIPPED) / f"{name}.safetensors"
    read_manifest(path.parent)
    try:
        added = {key: module.state_dict()[key] for key in getattr(module, "ADDED_IN_FORMAT_2", ())}
        module.load_state_dict(added | safetensors.torch.load_file(path))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise NetworkError(f"{path}: missing, or not the weights of this release's {name} network") from error
