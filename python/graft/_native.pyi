from collections.abc import Mapping
from typing import Any

_Declaration = tuple[str, str, list[int | str | None] | None]

version: str

def compile(
    source: bytes, target: bytes, options: list[tuple[bytes, bytes]], plugins: list[bytes], /
) -> None: ...

class Flag:
    is_set: bool

class Model:
    def __new__(
        cls,
        source: bytes,
        is_path: bool,
        options: list[tuple[bytes, bytes]],
        plugins: list[bytes],
        /,
    ) -> Model: ...
    def run(
        self,
        feed: Mapping[str, Any],
        indices: list[int],
        timeout: float,
        out: dict[int, Any] | None,
        stop: Flag | None,
        /,
    ) -> list[Any]: ...
    def inputs(self) -> list[_Declaration]: ...
    def outputs(self) -> list[_Declaration]: ...
    def initializers(self) -> list[_Declaration]: ...
    def property(self, name: str, /) -> str | None: ...
    def metadata(self) -> list[tuple[str, str]]: ...
    def trim(self) -> None: ...
