"""InferenceSession: a graft model with onnxruntime's methods."""

import functools
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from graft._model import Model, Source, ValueInfo
from graft.onnxruntime import _devices, _loading
from graft.onnxruntime._binding import IOBinding
from graft.onnxruntime._devices import PROVIDER, OrtEpDevice, OrtMemoryInfo, Providers
from graft.onnxruntime._errors import UsageError
from graft.onnxruntime._options import RunOptions, SessionOptions
from graft.onnxruntime._ort_value import OrtValue
from graft.onnxruntime._profile import Profile

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_SHRINK_ARENA = "memory.enable_memory_arena_shrinkage"
_NO_VERSION = 2**63 - 1


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]

    def __hash__(self) -> int:
        return hash((self.name, self.type))


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = _NO_VERSION


def _node_args(infos: Sequence[ValueInfo]) -> list[NodeArg]:
    return [NodeArg(info.name, info.type, list(info.shape or [])) for info in infos]


def _as_text(value: Any) -> Any:
    """Spells out what is no string among strings, such as pandas' NaN for a missing one."""
    array = np.asarray(value, object if isinstance(value, list) else None)
    if array.dtype != object:
        return array
    items = array.ravel().tolist()
    if set(map(type, items)) <= {str, bytes}:
        return array
    texts = [item if isinstance(item, str | bytes) else str(item) for item in items]
    return np.array(texts, object).reshape(array.shape)


@functools.cache
def _workers(process: int) -> "Executor":
    """For run_async. Threads do not survive fork, so each process has its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "graft")


class Session:
    _model: Model
    _sess_options: SessionOptions
    _trace: Profile | None = None

    # Clients read these, private though they are.

    @functools.cached_property
    def _providers(self) -> list[str]:
        return [PROVIDER]

    @functools.cached_property
    def _provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    @functools.cached_property
    def _inputs_meta(self) -> list[NodeArg]:
        return _node_args(self._model.inputs)

    @functools.cached_property
    def _outputs_meta(self) -> list[NodeArg]:
        return _node_args(self._model.outputs)

    # What the model declares

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _node_args(self._model.initializers)

    def get_modelmeta(self) -> ModelMetadata:
        properties = self._model.properties
        return ModelMetadata(
            dict(self._model.metadata),
            producer_name=properties["producer_name"],
            graph_name=properties["graph_name"],
            domain=properties["domain"],
            description=properties["doc_string"],
            graph_description=properties["graph_doc_string"],
            version=int(properties["model_version"] or _NO_VERSION),
        )

    @functools.cached_property
    def _input_types(self) -> dict[str, str]:
        return {info.name: info.type for info in self._model.inputs + self._model.initializers}

    @functools.cached_property
    def _output_types(self) -> dict[str, str]:
        return {info.name: info.type for info in self._model.outputs}

    @functools.cached_property
    def _takes_text(self) -> bool:
        return "tensor(string)" in self._input_types.values()

    # Running

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        return self._run_model(output_names or None, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = output_names or [info.name for info in self._model.outputs]
        return list(
            map(
                self._wrap_output, names, self._run_model(names, input_dict_ort_values, run_options)
            )
        )

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback` with the outputs, `user_data` and an error's message."""

        def work(feed: dict[str, Any]) -> None:
            try:
                outputs, message = self._run_model(output_names or None, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        def log_failure(done: "Future[None]") -> None:
            done.result()

        _workers(os.getpid()).submit(work, dict(input_feed)).add_done_callback(log_failure)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session is not self:
            raise UsageError("the IOBinding belongs to another session")
        iobinding._run(run_options)

    create_ortvalue_from_shape_and_type = staticmethod(OrtValue.ortvalue_from_shape_and_type)

    def _wrap_output(self, output: str, value: Any) -> OrtValue:
        return OrtValue(value, onnx_type=self._output_types.get(output, ""))

    def _plain_feed(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        """As graft takes it. None stands for no input, unless the input is an optional."""
        plain = {}
        for name, given in feed.items():
            value = given._value if isinstance(given, OrtValue) else given
            declared = self._input_types.get(name, "")
            if value is not None or declared.startswith("optional"):
                plain[name] = _as_text(value) if declared == "tensor(string)" else value
        return plain

    def _run_model(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        out: Mapping[str, Any] | None = None,
    ) -> list[Any]:
        for value in feed.values():
            if type(value) is not np.ndarray or self._takes_text:
                feed = self._plain_feed(feed)
                break
        if not isinstance(options, RunOptions):
            options = None
        if options is None and self._trace is None:
            return self._model.run(feed, names, out=out)
        stop = options._stop if options else None
        with self._trace.event("model_run") if self._trace else nullcontext():
            outputs = self._model.run(feed, names, out=out, stop=stop)
        if options and options._entries.get(_SHRINK_ARENA):
            self._model.trim()
        return outputs

    def end_profiling(self) -> str:
        return self._trace.end() if self._trace else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._trace.start_ns if self._trace else 0

    # Options and providers

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        _devices.warn_of_other_providers(providers)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._model.inputs]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._model.outputs]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._model.inputs]

    def disable_fallback(self) -> None:
        """There is no other provider to fall back on."""

    enable_fallback = disable_fallback

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """The CPU's provider has none."""

    def get_tuning_results(self) -> list[Any]:
        return []

    def set_tuning_results(self, results: Any, *, error_on_invalid: bool = False) -> None:
        """The CPU's provider has nothing to tune."""


class InferenceSession(Session):
    """Unlike onnxruntime's, it also pickles, and survives fork."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **provider_settings: Any,
    ) -> None:
        self._sess_options = options = sess_options or SessionOptions()
        self._model_path = (
            os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        )
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        _devices.warn_of_other_providers(providers or options._providers)
        profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        with profile.event("session_initialization") if profile else nullcontext():
            self._model = _loading.load(path_or_bytes, options)
        if profile:
            self._trace = profile
            weakref.finalize(self, profile.end)
