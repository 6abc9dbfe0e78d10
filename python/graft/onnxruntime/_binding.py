"""IOBinding: inputs and outputs that stay attached to a session from run to run."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from graft import errors
from graft.onnxruntime._devices import require_cpu
from graft.onnxruntime._errors import UsageError
from graft.onnxruntime._options import RunOptions
from graft.onnxruntime._ort_value import ElementType, OrtValue, view_memory

if TYPE_CHECKING:
    from graft.onnxruntime._session import Session


def _is_like(array: Any, other: Any) -> bool:
    both = isinstance(array, np.ndarray) and isinstance(other, np.ndarray)
    return both and array.shape == other.shape and array.dtype == other.dtype


def _describe(value: Any) -> str:
    is_array = isinstance(value, np.ndarray)
    return f"{value.dtype}{list(value.shape)}" if is_array else type(value).__name__


class IOBinding:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, Any] = {}  # in the order of binding; None before the first run
        self._given: set[str] = set()  # the outputs whose memory is the caller's

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._session._input_types:
            raise UsageError(f"the model has no input '{name}'")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue._value)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, view_memory(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._outputs[name] = None
            self._given.discard(name)
            return
        if element_type is None or shape is None:
            raise UsageError(f"the buffer for output '{name}' needs an element_type and a shape")
        require_cpu(device_type)
        self._outputs[name] = view_memory(buffer_ptr, element_type, shape)
        self._given.add(name)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_output(name)
        if ortvalue.is_tensor():
            self._outputs[name] = ortvalue.numpy()
            self._given.add(name)

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._given.clear()

    def synchronize_inputs(self) -> None:
        """A run has ended when it returns."""

    synchronize_outputs = synchronize_inputs

    def get_outputs(self) -> list[OrtValue]:
        return [self._session._wrap_output(name, value) for name, value in self._outputs.items()]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(value) for value in self._outputs.values()]

    def _run(self, run_options: RunOptions | None) -> None:
        outputs = self._outputs
        if not outputs:
            raise UsageError("no output is bound")
        # graft writes straight into arrays of numpy's own numeric types. The others get a copy.
        direct = {name: outputs[name] for name in self._given if outputs[name].dtype.isbuiltin == 1}
        try:
            results = self._session._run_model(list(outputs), self._inputs, run_options, direct)
        except (errors.Error, TypeError) as error:
            raise UsageError(str(error)) from error
        for (name, bound), result in zip(list(outputs.items()), results, strict=True):
            if _is_like(bound, result):
                if name not in direct:  # what get_outputs gave earlier follows, as in onnxruntime
                    bound[...] = result
            elif name in self._given:
                raise UsageError(
                    f"output '{name}' is {_describe(result)}, but {_describe(bound)} is bound"
                )
            else:
                outputs[name] = result
