"""What the stand-in raises beside graft's own exceptions, and the classes that it refuses."""

from typing import Any, NoReturn

from graft.errors import InvalidError, UnsupportedError


class UsageError(InvalidError, RuntimeError):
    """A fault for which onnxruntime raises a plain RuntimeError."""


class MissingEntryError(UsageError, KeyError):
    """Options were asked for a configuration entry that they lack."""


class _Refusing(type):
    """Clients may name such a class, in an annotation or an isinstance, but not use it."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        raise UnsupportedError(f"graft has no {cls.__name__}")

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls


class AdapterFormat(metaclass=_Refusing):
    pass


class LoraAdapter(metaclass=_Refusing):
    pass


class ModelCompiler(metaclass=_Refusing):
    pass


class SparseTensor(metaclass=_Refusing):
    pass
