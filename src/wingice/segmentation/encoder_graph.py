"""The encoder as an ONNX graph of ONNX Runtime's fused operators. It mirrors `torch_models.vit`."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from wingice.registry.manifest import Encoder, Precision
from wingice.segmentation.encoder import EPSILON, HEAD_WIDTH, PATCH_PX, WIDTH, Array, iter_folded_weights

_CONTRIB_DOMAIN = "com.microsoft"
# Their inputs span the widest ranges: in 8 bits these two would double the error of the whole encoder.
_FLOAT32_LAYERS = ("blocks.0.reduce", "blocks.2.reduce")


class _GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str | Array | list[int], **attributes: Any) -> str:
        """Adds a node and names its first output. Inputs that are not names become constants."""
        name = f"{operator}_{len(self.nodes)}"
        outputs = [name] + [f"{name}_{index}" for index in range(1, attributes.get("num_outputs", 1))]
        self.nodes.append(
            helper.make_node(operator, [*map(self._get_input_name, inputs)], outputs, **attributes)
        )
        return name

    def _get_input_name(self, value: str | Array | list[int]) -> str:
        if isinstance(value, str):
            return value
        array = np.array(value, np.int64) if isinstance(value, list) else value
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def quantise_weights(weight: Array) -> tuple[Array, Array]:
    """A linear layer's [outputs, inputs] weights as int8 [inputs, outputs], and each output's step.

    Processors without VNNI add the products of neighbouring inputs in 16 bits, which saturates unless each
    pair of weights sums to at most 128. The step keeps that, and so one file is right on every processor.
    """
    pairs = weight.reshape(len(weight), -1, 2)
    max_pair_sum = np.maximum(pairs.clip(min=0).sum(axis=2), -pairs.clip(max=0).sum(axis=2))
    step = max_pair_sum.max(axis=1) / 127
    return np.rint(weight.T / step).astype(np.int8), step


def _add_position_resize(node: _GraphBuilder, positions: Array, grid: str) -> str:
    """Bicubic interpolation as two matrix products, which is far faster than resizing each channel."""
    side = positions.shape[-1]
    row_weights, column_weights = (
        node(
            "Resize",
            np.eye(side, dtype=np.float32),
            "",
            "",
            node("Concat", node("Gather", grid, [axis]), [side], axis=0),
            mode="cubic",
        )
        for axis in (0, 1)
    )
    rows = node("MatMul", row_weights, positions[0].transpose(1, 2, 0).reshape(side, -1))
    return node(
        "Reshape", node("MatMul", column_weights, node("Reshape", rows, [-1, side, WIDTH])), [1, -1, WIDTH]
    )


def build_encoder_graph(
    weights_file: Path, encoder: Encoder, precision: Precision, adapter: Path | None = None
) -> bytes:
    """`pixels`, uint8 [1,H,W,3], to `features`, float32 [1, H/cell, W/cell, taps x 384]."""
    node = _GraphBuilder()
    # Read in order, so that one layer is held at a time.
    weights = iter_folded_weights(weights_file, max(encoder.taps), adapter)

    def read_next_weight() -> Array:
        return next(weights)[1]

    def add_linear(tokens: str) -> str:
        (name, weight), bias = next(weights), read_next_weight()
        if precision == "float32" or name.startswith(_FLOAT32_LAYERS):
            return node("Add", node("MatMul", tokens, weight.T), bias)
        quantised, step = quantise_weights(weight)
        return node(
            "DynamicQuantizeMatMul",
            tokens,
            quantised,
            step,
            np.zeros_like(quantised[0]),
            bias,
            domain=_CONTRIB_DOMAIN,
        )

    def add_layer_norm(tokens: str) -> str:
        return node("LayerNormalization", tokens, np.ones(WIDTH, np.float32), epsilon=EPSILON)

    grid = node("Div", node("Shape", "pixels", start=1, end=3), [encoder.cell_px])
    image = node("Cast", node("Transpose", "pixels", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    size = node("Concat", [1, 3], node("Mul", grid, [PATCH_PX]), axis=0)
    image = node("Sub", node("Resize", image, "", "", size, mode="linear"), np.array(128, np.float32))
    tokens = node("Conv", image, read_next_weight(), read_next_weight(), strides=[PATCH_PX, PATCH_PX])
    tokens = node("Transpose", node("Reshape", tokens, [1, WIDTH, -1]), perm=[0, 2, 1])
    tokens = node("Add", tokens, _add_position_resize(node, read_next_weight(), grid))
    tokens = node("Concat", read_next_weight(), tokens, axis=1)
    tapped = []
    for depth in range(1, max(encoder.taps) + 1):
        query = node("Split", add_linear(add_layer_norm(tokens)), axis=2, num_outputs=3)
        attended = node(
            "MultiHeadAttention",
            query,
            f"{query}_1",
            f"{query}_2",
            num_heads=WIDTH // HEAD_WIDTH,
            domain=_CONTRIB_DOMAIN,
        )
        tokens = node("Add", tokens, add_linear(attended))
        tokens = node(
            "Add",
            tokens,
            add_linear(node("Gelu", add_linear(add_layer_norm(tokens)), domain=_CONTRIB_DOMAIN)),
        )
        if depth in encoder.taps:
            tapped.append(add_layer_norm(tokens))
    patches = node("Slice", node("Concat", *tapped, axis=2), [1], [2**31], [1])
    node("Reshape", patches, node("Concat", [1], grid, [WIDTH * len(tapped)], axis=0))
    node.nodes[-1].output[0] = "features"

    graph = helper.make_graph(
        node.nodes,
        "encoder",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, None)],
        node.constants,
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())
