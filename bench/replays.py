"""AFLNet's replay files, in which each message follows its size."""
from pathlib import Path
from typing import Iterable, Iterator


def read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while size := file.read(4):
            yield file.read(int.from_bytes(size, "little"))


def write(path: Path, messages: Iterable[bytes]) -> None:
    path.write_bytes(b"".join(len(message).to_bytes(4, "little") + message for message in messages))
