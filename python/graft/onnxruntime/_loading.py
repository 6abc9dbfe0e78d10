"""Opens a model as SessionOptions and the environment ask, and warns of what it cannot honour."""

import contextlib
import os
import re
import warnings

from graft import errors
from graft._model import Model, Option, Source
from graft.onnxruntime._options import SessionOptions
from graft.onnxruntime._process import WARNING_SEVERITY, defaults

_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_SAVED_DATA_FILE = "session.optimized_model_external_initializers_file_name"
_SAVED_FORMAT = "session.save_model_format"
# How the keys begin that are honoured, or that only tune onnxruntime's own machinery.
_HARMLESS_ENTRIES = (
    _DATA_FOLDER,
    _SAVED_FORMAT,
    "session.optimized_model_external_initializers_",
    "session.intra_op",
    "session.inter_op",
    "session.force_spinning_stop",
    "session.dynamic_block_base",
    "session.disable_prepacking",
    "session.disable_aot_function_inlining",
    "session.load_model_format",
    "session.use_",
    "optimization.disable_specified_optimizers",
)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=5)  # the caller of InferenceSession


def _environment_options() -> dict[str, str]:
    """GRAFT_OPTIONS. A value may hold commas, so an item ends only where another begins."""
    text = os.environ.get("GRAFT_OPTIONS", "").strip(", ")
    options = {}
    for item in re.split(r",\s*(?=\w+=)", text) if text else ():
        name, equals, value = item.partition("=")
        if not equals:
            raise errors.InvalidError(f"GRAFT_OPTIONS: '{item}' is not of the form name=value")
        options[name] = value
    return options


def _leave_mark() -> None:
    """Tells `graft exec` that graft was called. It may have ended, and taken its folder along."""
    if path := os.environ.get("GRAFT_EXEC_MARK"):
        with contextlib.suppress(OSError), open(path, "a") as mark:
            mark.write("python\n")


def _warn_of_ignored(options: SessionOptions) -> None:
    for key, value in options._entries.items():
        if value not in ("0", "") and not key.startswith(_HARMLESS_ENTRIES):
            _warn(f"graft ignores the session's configuration entry '{key}'")
    for library in options._libraries:
        _warn(f"graft does not load {library}; the model's operators must be graft's or a plugin's")


def _save_copy(source: Source, data_folder: str, options: SessionOptions) -> None:
    """graft's optimised graph is no ONNX model, so tools that read the file get the original."""
    target = os.fspath(options.optimized_model_filepath)
    if options._entries.get(_SAVED_FORMAT, target.rpartition(".")[2]).upper() == "ORT":
        return _warn(f"graft does not write the ORT format, so {target} is not written")
    try:
        from graft.onnxruntime import _editing

        _editing.save(source, data_folder, target, options._entries.get(_SAVED_DATA_FILE))
    except Exception as error:  # of any kind, from onnx; the session itself is sound
        return _warn(f"optimized_model_filepath {target} is not written: {error}")
    return _warn(f"{target} holds the model unoptimised; graft.compile writes graft's own form")


def _fixed_shapes(model: Model, sizes: dict[str, int]) -> dict[str, list[int]]:
    return {
        info.name: [dim if isinstance(dim, int) else sizes.get(dim or "", -1) for dim in info.shape]
        for info in model.inputs
        if info.shape and not sizes.keys().isdisjoint(info.shape)
    }


def _open(source: Source, options: SessionOptions, data_folder: str | None) -> Model:
    threads = options.intra_op_num_threads if options.use_per_session_threads else defaults.threads
    chosen: dict[str, Option] = {
        "threads": max(threads, 0),
        "share_threads": not options.use_per_session_threads,
        "seed": defaults.seed,
        "data_folder": data_folder,
        **_environment_options(),
    }
    if options._dims_by_name and "input_shape" not in chosen:
        declared = Model(source, **chosen | {"optimize": False, "keep_mapped": True})  # type: ignore[arg-type]
        chosen["input_shape"] = _fixed_shapes(declared, options._dims_by_name) or None
    return Model(source, **chosen)  # type: ignore[arg-type]


def load(source: Source, options: SessionOptions) -> Model:
    _leave_mark()
    if options._cancelled:
        raise errors.CancelledError("the options' load cancellation flag is set")
    _warn_of_ignored(options)
    data_folder = options._entries.get(_DATA_FOLDER)
    is_path = isinstance(source, str | os.PathLike)
    own_folder = os.path.dirname(os.path.abspath(source)) if is_path else None  # type: ignore[arg-type]
    if options._initializers or options._files or options._dims_by_denotation:
        from graft.onnxruntime import _editing

        source, data_folder = _editing.edit(source, options), data_folder or own_folder
    severity = defaults.severity if options.log_severity_level < 0 else options.log_severity_level
    with warnings.catch_warnings():
        if severity > WARNING_SEVERITY:
            warnings.simplefilter("ignore", errors.ModelWarning)
        model = _open(source, options, data_folder)
    if options.optimized_model_filepath:
        _save_copy(source, data_folder or own_folder or "", options)
    return model
