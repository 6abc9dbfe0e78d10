"""Loading and running a model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from graft import _folders, _native
from graft.errors import InvalidError

FilePath = str | os.PathLike[str]
Source = FilePath | bytes | bytearray | memoryview
Option = bool | int | FilePath | Sequence[Any] | Mapping[str, Any] | None

_PROPERTIES = (
    "producer_name",
    "producer_version",
    "domain",
    "model_version",
    "doc_string",
    "graph_name",
    "graph_doc_string",
)

Flag = _native.Flag


class ValueInfo(NamedTuple):
    """An input or output as the model declares it."""

    name: str
    type: str
    """In ONNX's spelling: "tensor(float)", "seq(tensor(int64))"."""
    shape: list[int | str | None] | None
    """An open dimension is its name or None. None if even the rank is open."""


def _escaped(name: object) -> str:
    return str(name).replace(";", r"\;").replace("|", r"\|")


def _option_text(name: str, value: Option) -> str:
    """An option as graft_env_set takes it."""
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, Mapping):
        return ";".join(f"{_escaped(key)}:{_option_text('', item)}" for key, item in value.items())
    if isinstance(value, list | tuple) and name == "outputs":
        return ";".join(map(_escaped, value))
    if isinstance(value, list | tuple):
        separator = "|" if name == "prepare_shapes" else ","
        return separator.join(_option_text(name, item) for item in value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _encode_options(options: Mapping[str, Option]) -> list[tuple[bytes, bytes]]:
    return [
        (name.encode(), os.fsencode(_option_text(name, value)))
        for name, value in {"bundled_plugins": _folders.PLUGINS, **options}.items()
        if value is not None
    ]


def _plugin_paths(plugins: FilePath | Iterable[FilePath]) -> list[str]:
    paths = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    return [os.path.abspath(path) for path in paths]


class Model:
    """An ONNX or compiled model, from a file or from its bytes. Any number of threads may run it.

    `plugins` are shared libraries that add operators. The other keywords are the C library's
    options, such as `threads=2` or `input_shape={"x": (1, 3, 224, 224)}`.

    A model pickles as what it was loaded from: its absolute path or its bytes, and its options.
    """

    def __init__(
        self, source: Source, *, plugins: FilePath | Iterable[FilePath] = (), **options: Option
    ) -> None:
        if isinstance(source, bytes | bytearray | memoryview):
            self._source: str | bytes = bytes(source)
            argument: str | bytes = self._source
        else:
            self._source = os.path.abspath(source)
            argument = os.fspath(source)  # messages spell the path as the caller did
        self._plugins = _plugin_paths(plugins)
        self._options = options
        self._handle = _native.Model(
            os.fsencode(argument),
            isinstance(self._source, str),
            _encode_options(options),
            [os.fsencode(path) for path in self._plugins],
        )
        self.inputs = [ValueInfo(*info) for info in self._handle.inputs()]
        self.outputs = [ValueInfo(*info) for info in self._handle.outputs()]
        self.initializers = [ValueInfo(*info) for info in self._handle.initializers()]
        self.metadata = dict(self._handle.metadata())
        self.properties = {name: self._handle.property(name) or "" for name in _PROPERTIES}
        self._all_outputs = list(range(len(self.outputs)))
        self._output_index = {info.name: index for index, info in enumerate(self.outputs)}

    def run(
        self,
        feed: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        timeout: float = 0.0,
        *,
        out: Mapping[str, Any] | None = None,
        stop: Flag | None = None,
    ) -> list[Any]:
        """Gives the outputs with these names, or all of them. They belong to the caller, and what
        only the others need is not computed.

        A run that takes more than `timeout` seconds raises CancelledError; 0 sets no limit. So
        does one whose flag `stop` is set.

        `out` maps names of outputs to arrays that are large enough to hold them. Those outputs are
        written there and come back as views. An input may be such a view from an earlier run.
        """
        if outputs is None and out is None:
            return self._handle.run(feed, self._all_outputs, timeout, None, stop)
        find = self._output_index.__getitem__
        try:
            indices = self._all_outputs if outputs is None else list(map(find, outputs))
            buffers = {find(name): array for name, array in out.items()} if out else None
        except KeyError as missing:
            known = ", ".join(self._output_index)
            raise InvalidError(f"the model has no output {missing}; it has {known}") from None
        return self._handle.run(feed, indices, timeout, buffers, stop)

    def trim(self) -> None:
        """Gives back the working memory of past runs."""
        self._handle.trim()

    def __getstate__(self) -> tuple[str | bytes, list[str], dict[str, Option]]:
        return self._source, self._plugins, self._options

    def __setstate__(self, state: tuple[str | bytes, list[str], dict[str, Option]]) -> None:
        source, plugins, options = state
        Model.__init__(self, source, plugins=plugins, **options)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(v.name for v in side) for side in (self.inputs, self.outputs))
        return f"<graft.Model ({inputs}) -> ({outputs})>"


load = Model


def compile(
    source: FilePath,
    target: FilePath,
    *,
    plugins: FilePath | Iterable[FilePath] = (),
    **options: Option,
) -> None:
    """Writes the compiled model, which `load` maps without optimising it again."""
    paths = [os.fsencode(path) for path in _plugin_paths(plugins)]
    _native.compile(os.fsencode(source), os.fsencode(target), _encode_options(options), paths)
