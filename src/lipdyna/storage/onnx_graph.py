"""The ONNX graph of a policy: the function in docs/deploying.md, one operator at a time."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Old enough for runtimes from 2022 on.
OPSET, IR_VERSION = 17, 8


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and name its result. An input is such a name, or an array."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, value: str, source: np.dtype, target: np.dtype) -> str:
        return value if source == target else self("Cast", value, to=helper.np_dtype_to_tensor_dtype(target))

    def _constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def onnx_model(arrays: dict[str, np.ndarray], obs_dtype: str) -> onnx.ModelProto:
    """From `obs` of shape (rows, columns) to `action` of shape (rows, actions)."""
    graph, single = _Graph(), np.dtype(np.float32)
    types = {"obs": np.dtype(obs_dtype), "action": arrays["low"].dtype}
    inputs = graph.cast(_standardise(graph, arrays, types["obs"]), types["obs"], single)
    _scale(graph, arrays, graph.cast(_network(graph, arrays, inputs), single, types["action"]))
    graph.nodes[-1].output[0] = "action"
    names = {f"{end}_names": arrays[f"{end}_names"].tolist() for end in types}
    obs, action = (
        helper.make_tensor_value_info(
            end, helper.np_dtype_to_tensor_dtype(dtype), ["rows", len(names[f"{end}_names"])]
        )
        for end, dtype in types.items()
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", [obs], [action], graph.constants),
        producer_name="lipdyna",
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    helper.set_model_props(model, {key: json.dumps(value) for key, value in names.items()})
    return model


def _standardise(graph: _Graph, arrays: dict[str, np.ndarray], dtype: np.dtype) -> str:
    # float32 cannot hold a large mean well enough, so what the rounding leaves is taken off after scaling.
    mean, gain, limit = (arrays[name].astype(dtype) for name in ("mean", "gain", "limit"))
    remainder = ((arrays["mean"] - mean) * gain).astype(dtype)
    scaled = graph("Sub", graph("Mul", graph("Sub", "obs", mean), gain), remainder)
    return graph("Clip", scaled, -limit, limit)


def _network(graph: _Graph, arrays: dict[str, np.ndarray], x: str) -> str:
    for layer in range(arrays["depth"]):
        x = graph("Gemm", x, arrays[f"weight_{layer}"], arrays[f"bias_{layer}"])
        if arrays["rms_norm"]:
            mean_square = graph("ReduceMean", graph("Mul", x, x), axes=[1])
            x = graph("Div", x, graph("Sqrt", graph("Add", mean_square, np.float32(arrays["epsilon"]))))
        x = graph("Relu", x) if arrays["activation"] == "relu" else graph("Mul", x, graph("Sigmoid", x))
    return graph("Tanh", graph("Gemm", x, arrays["weight_out"], arrays["bias_out"]))


def _scale(graph: _Graph, arrays: dict[str, np.ndarray], unit_action: str) -> str:
    low, high = arrays["low"], arrays["high"]
    action = graph("Add", graph("Mul", unit_action, (high - low) / 2), (high + low) / 2)
    return graph("Min", graph("Max", action, low), high)
