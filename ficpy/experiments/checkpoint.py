"""Finished replicates on disk, one JSON line each, so that a study can resume."""

import json
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from ficpy._text import warned
from ficpy.errors import OptionError
from ficpy.experiments.replicates import Record

FORMAT = "ficpy-simulation/1"


def open_checkpoint(path: Path, study: Record) -> list[Record]:
    """The records so far. The first line describes the study, and must match `study`."""
    header, release = {"format": FORMAT, **study}, version("ficpy")
    content = path.read_bytes() if path.exists() else b""
    if not content:
        append(path, [header | {"version": release}])
        return []
    whole = content[: content.rfind(b"\n") + 1]  # An interrupted write leaves part of a line.
    try:
        found, *records = map(json.loads, whole.splitlines())
        changed = [key for key in header if found.get(key) != header[key]]
    except (ValueError, AttributeError):
        changed = ["format"]
    if changed:
        raise OptionError(
            f"The file {str(path)!r} is not a checkpoint of this study: its {changed[0]} differs. "
            "Name another file, or delete this one to start afresh."
        )
    if found.get("version") != release:
        warned(
            f"The checkpoint {str(path)!r} was begun by another version of ficpy "
            f"({found.get('version', 'before 0.3.0')}; this is {release}), whose estimates may "
            "differ. Add replicates with that version, or name another file to start afresh."
        )
    with path.open("r+b") as stream:
        stream.truncate(len(whole))
    return records


def append(path: Path, records: Iterable[Record]) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as stream:
        stream.write("".join(f"{json.dumps(record)}\n" for record in records))
