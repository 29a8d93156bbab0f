"""Between a network in torch and the ONNX graph that a model stores."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from polarlab.processing.demosaic.neural import Network
from polarlab.processing.learning.network.layers import REACH, SAMPLES, DemosaicNetwork

_EXAMPLE_SIDE = 13


def exported(network: DemosaicNetwork) -> Network:
    example = {"blocks": torch.ones(1, SAMPLES, _EXAMPLE_SIDE, _EXAMPLE_SIDE), "variances": torch.zeros(1, 2, 1, 1)}
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracing exporter is deprecated, but needs no further package.
        torch.onnx.export(
            network.cpu(),
            tuple(example.values()),
            file,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=["channels"],
            dynamic_axes={"blocks": {2: "rows", 3: "columns"}},
            opset_version=17,
            do_constant_folding=False,  # The weights keep their names, so that training can go on from them.
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue())
    _name_sizes(graph, {name: value.numpy() for name, value in example.items()})
    return Network(graph.SerializeToString(), REACH)


def _name_sizes(model: onnx.ModelProto, example: dict[str, np.ndarray]) -> None:
    """Say which planes are of one size. Unless it knows, the runtime leaves its fast layout at every product."""
    values = ReferenceEvaluator(model).run(None, example, intermediate=True)
    assert isinstance(values, dict)
    for name, value in values.items():
        if name and value.shape[2:] == (_EXAMPLE_SIDE - 2,) * 2:
            shape = [*value.shape[:2], "inner_rows", "inner_columns"]
            model.graph.value_info.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))


def load_weights(network: DemosaicNetwork, stored: Network) -> None:
    graph = onnx.load_from_string(stored.onnx).graph
    weights = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
    network.load_state_dict(weights)
