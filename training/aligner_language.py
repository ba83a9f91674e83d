"""Write the ONNX graph of ESM-2 35M (Lin et al. 2023) without its weights.

    python -m hhmodel.training.aligner_language

`search/language_model.py` supplies them when it loads the graph. The large matrix products are in 8-bit integers, with
a scale for each residue and for each output column.
"""

from itertools import count

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hhmodel.files import write_atomically
from hhmodel.search.language_model import GRAPH, LAYERS, WIDTH, WINDOW, graph_weights, weights_file

HEADS = 20
_CONTRIB = "com.microsoft"


def language_graph(weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    """From (1, n) tokens to (1, n, WIDTH) embeddings. Only the names, shapes and types of `weights` are kept."""
    nodes, names = [], map(str, count())

    def op(kind: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(kind, inputs, [output := next(names)], **attributes))  # type: ignore[arg-type]
        return output

    def norm(x: str, name: str) -> str:
        return op("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-5)

    def linear(x: str, *layers: str) -> list[str]:
        largest = op("Add", op("ReduceMax", op("Abs", x), axes=[-1]), "tiny")
        rounded = op("QuantizeLinear", op("Div", x, largest), "step", "middle")
        parts = ((f"{name}.weight", "step", f"{name}.scale", "middle") for name in layers)
        products = (op("MatMulIntegerToFloat", rounded, *part, domain=_CONTRIB) for part in parts)
        return [op("Add", op("Mul", y, largest), f"{name}.bias") for y, name in zip(products, layers, strict=True)]

    x = op("Gather", "words", "tokens")
    for layer in range(LAYERS):
        parts = (f"{layer}.attention.self.{part}" for part in ("query", "key", "value"))
        *turning, value = linear(norm(x, f"{layer}.attention.LayerNorm"), *parts)
        turned = (op("RotaryEmbedding", each, "start", "cos", "sin", domain=_CONTRIB) for each in turning)
        attended = op("MultiHeadAttention", *turned, value, num_heads=HEADS, domain=_CONTRIB)
        x = op("Add", x, *linear(attended, f"{layer}.attention.output.dense"))
        hidden = op("Gelu", *linear(norm(x, f"{layer}.LayerNorm"), f"{layer}.intermediate.dense"), domain=_CONTRIB)
        x = op("Add", x, *linear(hidden, f"{layer}.output.dense"))
    nodes.append(helper.make_node("Identity", [norm(x, "emb_layer_norm_after")], ["embeddings"]))

    constants = {
        "tiny": np.float32(1e-9),
        "step": np.float32(1 / 127),
        "middle": np.uint8(128),
        "start": np.zeros(1, np.int64),
    }
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    for name, array in weights.items():
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensors.append(TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL))
        tensors[-1].external_data.add(key="location", value="absent")
    tokens = helper.make_tensor_value_info("tokens", TensorProto.INT64, [1, "n"])
    embeddings = helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, [1, "n", WIDTH])
    graph = helper.make_graph(nodes, f"ESM-2 35M, up to {WINDOW} residues", [tokens], [embeddings], tensors)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


if __name__ == "__main__":
    write_atomically(GRAPH, language_graph(graph_weights(weights_file())).SerializeToString())
