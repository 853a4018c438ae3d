"""Builds a BERT encoder for ONNX Runtime from its published weights, with 8-bit matrix products."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from aia.core.arrays import Floats

# The domain of ONNX Runtime's own operators.
_RUNTIME = "com.microsoft"
# Weights take seven bits, since with eight the products of AVX2 processors can overflow.
_LARGEST_WEIGHT = 63


class Bert:
    """A BERT model that turns one text's token ids into the mean of its last hidden states.

    It never runs a batch. Activations are quantised by their range, so texts in a batch would change each other's
    results. Single texts need no padding either, and are about as fast on a CPU.
    """

    def __init__(self, config: dict[str, Any], weights: Path) -> None:
        self._words, positions, segments = (
            _weight(weights, f"embeddings.{kind}_embeddings.weight")
            for kind in ("word", "position", "token_type")
        )
        self._positions = positions + segments[0]
        model = _Graph(config, weights).serialised()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # The next level fuses each residual sum with its normalisation, which is slower.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, ids: list[int]) -> Floats:
        inputs = self._words[ids] + self._positions[: len(ids)]
        mean: Floats = self._session.run(None, {"inputs": inputs[None]})[0][0].mean(axis=0)
        return mean


def _weight(path: Path, name: str) -> Floats:
    # An open file keeps every tensor that was read in memory.
    with safe_open(path, "numpy") as file:
        return np.asarray(file.get_tensor(name), np.float32)


class _Graph:
    """The ONNX graph from a text's input embeddings to its last hidden states. Methods return their output's name."""

    def __init__(self, config: dict[str, Any], weights: Path) -> None:
        self._config, self._weights = config, weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialised(self) -> bytes:
        states = self._normalised("inputs", "embeddings")
        for layer in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{layer}")
        shape = [1, "tokens", self._config["hidden_size"]]
        ends = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("inputs", states)
        )
        graph = helper.make_graph(self._nodes, "bert", next(ends), next(ends), self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())

    def _layer(self, states: str, name: str) -> str:
        projected = [
            self._linear(states, f"{name}.attention.self.{own}") for own in ("query", "key", "value")
        ]
        heads = self._config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *projected, domain=_RUNTIME, num_heads=heads)
        states = self._residual(states, attended, f"{name}.attention.output")
        widened = self._node("Gelu", self._linear(states, f"{name}.intermediate.dense"), domain=_RUNTIME)
        return self._residual(states, widened, f"{name}.output")

    def _residual(self, states: str, branch: str, name: str) -> str:
        return self._normalised(self._node("Add", states, self._linear(branch, f"{name}.dense")), name)

    def _normalised(self, states: str, name: str) -> str:
        scale, bias = (_weight(self._weights, f"{name}.LayerNorm.{own}") for own in ("weight", "bias"))
        return self._node("LayerNormalization", states, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _linear(self, states: str, name: str) -> str:
        weights, bias = _weight(self._weights, f"{name}.weight").T, _weight(self._weights, f"{name}.bias")
        scales = np.maximum(np.abs(weights).max(axis=0) / _LARGEST_WEIGHT, np.float32(1e-12))
        rounded = np.round(weights / scales).astype(np.int8)
        # The empty name leaves out the zero points.
        return self._node("DynamicQuantizeMatMul", states, rounded, scales, "", bias, domain=_RUNTIME)

    def _node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        output = f"node {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name
