"""DINOv2 as an ONNX graph, written from the official safetensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# AVX2 adds two u8 x s8 products in 16 bits. 255 * 64 * 2 fits, so no processor saturates.
WEIGHT_RANGE = 64


class _Graph:
    def __init__(self, weights: Mapping[str, np.ndarray], epsilon: float, quantise: bool) -> None:
        self.weights, self.epsilon, self.quantise = weights, epsilon, quantise
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
                value = self.constants[-1].name
            names.append(value)
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add("LayerNormalization", x, gain, bias, epsilon=self.epsilon)

    def linear(self, x: str, name: str, layer_scale: np.ndarray | float = 1.0) -> str:
        weight = self.weights[f"{name}.weight"].T * layer_scale
        bias = self.weights[f"{name}.bias"] * layer_scale
        # The first block alone would cause most of the error, and floats there cost 4% more time.
        if not self.quantise or name.startswith("encoder.layer.0."):
            return self.add("Add", self.add("MatMul", x, weight), bias)
        step = np.maximum(np.abs(weight).max(axis=0), 1e-12) / WEIGHT_RANGE
        integers = np.round(weight / step).astype(np.int8)
        return self.add(
            "DynamicQuantizeMatMul", x, integers, step, "", bias, domain="com.microsoft"
        )

    def block(self, x: str, normed: str, name: str, heads: int) -> str:
        query, key, value = (
            self.linear(normed, f"{name}.attention.attention.{part}")
            for part in ("query", "key", "value")
        )
        mixed = self.add(
            "MultiHeadAttention", query, key, value, num_heads=heads, domain="com.microsoft"
        )
        scale = self.weights[f"{name}.layer_scale1.lambda1"]
        x = self.add("Add", x, self.linear(mixed, f"{name}.attention.output.dense", scale))
        hidden = self.linear(self.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = self.add("Gelu", hidden, domain="com.microsoft")
        scale = self.weights[f"{name}.layer_scale2.lambda1"]
        return self.add("Add", x, self.linear(hidden, f"{name}.mlp.fc2", scale))


def dinov2_graph(
    weights: Mapping[str, np.ndarray], config: Mapping[str, Any], quantise: bool = True
) -> bytes:
    """The serialised model: `patches` (1, n, 3*side*side) and `positions` (1, n, d) to tokens.

    Those are the last block's and the middle one's, each (1, m, d). The last n are the patches',
    after the class token and any registers. Only the first `kept` go on past the middle, so with 1
    the second half costs nothing.
    Position embeddings are an input because their size follows the image's shape.
    """
    graph = _Graph(weights, config["layer_norm_eps"], quantise)
    width = config["hidden_size"]
    projection = weights["embeddings.patch_embeddings.projection.weight"].reshape(width, -1).T
    x = graph.add("MatMul", "patches", projection)
    x = graph.add("Add", x, weights["embeddings.patch_embeddings.projection.bias"])
    class_token = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]
    leading = np.hstack(
        [class_token, weights.get("embeddings.register_tokens", class_token[:, :0])]
    )
    x = graph.add("Concat", leading, graph.add("Add", x, "positions"), axis=1)
    for layer in range(depth := config["num_hidden_layers"]):
        normed = graph.norm(x, f"encoder.layer.{layer}.norm1")
        if layer == depth // 2:
            middle, bounds = normed, (np.zeros(1, np.int64), "kept", np.ones(1, np.int64))
            x, normed = graph.add("Slice", x, *bounds), graph.add("Slice", normed, *bounds)
        x = graph.block(x, normed, f"encoder.layer.{layer}", config["num_attention_heads"])
    last = graph.norm(x, "layernorm")

    def tensor(name: str, *shape: int | str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    inputs = [tensor("patches", 1, "n", len(projection)), tensor("positions", 1, "n", width)]
    inputs.append(helper.make_tensor_value_info("kept", TensorProto.INT64, [1]))
    outputs = [tensor(last, 1, "k", width), tensor(middle, 1, "m", width)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=8,
    )
    return model.SerializeToString()


def converted(
    weights: Mapping[str, np.ndarray], config: Mapping[str, Any], quantise: bool = True
) -> dict[str, np.ndarray]:
    """The arrays from which `Dinov2` is made."""
    positions = weights["embeddings.position_embeddings"][0, 1:]
    return {
        "graph": np.frombuffer(dinov2_graph(weights, config, quantise), np.uint8),
        "positions": positions.reshape(round(len(positions) ** 0.5), -1, config["hidden_size"]),
        "patch": np.array(config["patch_size"]),
        "antialias": np.array(config["model_type"] == "dinov2_with_registers"),
    }
