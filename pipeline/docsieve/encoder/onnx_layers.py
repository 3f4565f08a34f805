"""One BERT layer as an ONNX Runtime session, in fp32 or int8. It is built from the weights, and never stored.

A session takes texts of one length, so there is no padding and no mask, and it runs on the thread that calls it.
"""

from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from docsieve.encoder.bert import Affine, Bert

_CONTRIB = "com.microsoft"
_SMOOTHING = 0.65
_LARGEST_WEIGHT = 63  # Without VNNI, a sum of two products of full-range bytes overflows 16 bits.

onnxruntime.disable_telemetry_events()


def layer_session(
    bert: Bert, number: int, ranges: list[np.ndarray] | None = None, *, probed: bool = False
) -> onnxruntime.InferenceSession:
    """From `states` [texts, tokens, width] to the next. With `probed`, the input of each product follows.

    For MPNet it also takes `bias`, from `Bert.attention_bias`.

    `ranges` holds, for each product, its inputs' lowest, highest and mean values. With it, products are in int8.
    """
    graph, layer = _Graph(), bert.layers[number]
    products = layer.products()
    inputs: list[str] = []

    def product(values: str) -> str:
        position = len(inputs)
        inputs.append(values)
        if ranges:
            return _int8_product(graph, values, products[position], ranges[position])
        matrix, bias = products[position]
        return graph.add("Add", graph.add("MatMul", values, matrix), bias)

    def norm(values: str, skipped: str, weights: Affine) -> str:
        return graph.add("LayerNormalization", graph.add("Add", values, skipped), *weights, epsilon=bert.epsilon)

    states = graph.add("Identity", "states")
    if not number:
        states = graph.add("LayerNormalization", states, *bert.norm, epsilon=bert.epsilon)
    qkv = graph.add_many(3, "Split", product(states), axis=-1, num_outputs=3)
    bias = [] if bert.relative_bias is None else ["bias"]
    attended = graph.add("MultiHeadAttention", *qkv, "", "", *bias, domain=_CONTRIB, num_heads=bert.heads)
    states = norm(product(attended), states, layer.norms[0])
    states = norm(product(graph.add("Gelu", product(states), domain=_CONTRIB)), states, layer.norms[1])
    return graph.session(["states", *bias], [states, *inputs] if probed else [states])


def _int8_product(graph: _Graph, values: str, weights: Affine, limits: np.ndarray) -> str:
    """A few of an encoder's channels are far larger than the rest, and would leave the rest a few levels each.

    So each channel is first divided by a factor that the matrix then takes on, which shares the difficulty between
    the two (SmoothQuant, Xiao et al.). All scales are fixed, and so a text's result does not depend on its batch.
    """
    matrix, bias = weights
    lowest, highest, mean = limits
    sizes, heaviest = np.maximum(-lowest, highest).clip(1e-4), np.abs(matrix).max(axis=1).clip(1e-4)
    factors = sizes**_SMOOTHING / heaviest ** (1 - _SMOOTHING)
    low, high = min((lowest / factors).min(), 0), max((highest / factors).max(), 1e-6)
    step = np.array((high - low) / 255, np.float32)
    zero = np.array(np.rint(-low / step), np.uint8)
    matrix = matrix * factors[:, None]
    steps = np.abs(matrix).max(axis=0).clip(1e-12) / _LARGEST_WEIGHT
    levels = graph.add("QuantizeLinear", graph.add("Mul", values, 1 / factors), step, zero)
    rounded = np.rint(matrix / steps).astype(np.int8)
    bias = bias + (mean / factors) @ (matrix - rounded * steps)  # Pooling averages away all error but the mean's.
    return graph.add("MatMulIntegerToFloat", levels, rounded, step, steps, zero, "", bias, domain=_CONTRIB)


class _Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.add_many(1, operator, *inputs, **attributes)[0]

    def add_many(self, count: int, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> list[str]:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        outputs = [f"{operator}-{len(self._nodes)}-{number}" for number in range(count)]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def session(self, inputs: list[str], outputs: list[str]) -> onnxruntime.InferenceSession:
        first, last = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (inputs, outputs)
        )
        graph = helper.make_graph(self._nodes, "layer", first, last, self._constants)
        operators = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_pattern = False  # It would keep a plan for every shape.
        return onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # The fused kernel is slower than its two parts.
        )

    def _constant(self, array: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant-{len(self._constants)}"))
        return self._constants[-1].name
