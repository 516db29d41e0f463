"""Keep built scenes in memory and on disk."""

import hashlib
import json
import os
import threading
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pyarrow as pa
from cachetools import LRUCache, cached

from quietside.acoustics.geometry import build_geometry
from quietside.osm.grid import Cell
from quietside.osm.source import MapSource
from quietside.scene.assembly import assemble_scene, read_layers
from quietside.scene.overrides import NO_OVERRIDES, Overrides
from quietside.scene.scene import Scene
from quietside.support.compiled import source_digest
from quietside.support.files import atomic_write, trim
from quietside.support.installation import MODELS_DIR
from quietside.support.packing import pack_batch, unpack_batch

_IN_MEMORY_BYTES = 600_000_000
_MADE_ANEW = [f"geometry.{name}" for name in ("air_gain", "first_entry", "entry_lines", "entry_ids")]


@cache
def scene_version() -> str:
    """Changes with the code, the tables and the fitted figures that go into a scene."""
    fitted = b"".join((MODELS_DIR / name).read_bytes() for name in ("heights.json", "traffic.json"))
    return hashlib.sha256(source_digest(assemble_scene.__module__).encode() + fitted).hexdigest()[:16]


def _arrays(record: Any, prefix: str = "") -> dict[str, Any]:
    """Of a scene or of its nested named tuples, under dotted names."""
    arrays: dict[str, Any] = {}
    for field in get_type_hints(type(record)).keys() - {"cell"}:
        value = getattr(record, field)
        arrays |= _arrays(value, f"{prefix}{field}.") if isinstance(value, tuple) else {prefix + field: value}
    return arrays


def _from_arrays(kind: Any, arrays: Any, prefix: str = "") -> Any:
    fields = []
    for field, hint in get_type_hints(kind).items():
        value = _from_arrays(hint, arrays, f"{prefix}{field}.") if hasattr(hint, "_fields") else arrays[prefix + field]
        fields.append(value.item() if hint in (int, float) else value)
    return kind(*fields)


def _size_bytes(scene: Scene) -> int:
    return min(_IN_MEMORY_BYTES // 3, sum(np.asarray(array).nbytes for array in _arrays(scene).values()))


def _write(scene: Scene, path: Path) -> None:
    """A compressed column of bytes for each array, and a checksum. The grid is quicker to make anew."""
    arrays = {name: np.asarray(one, order="C") for name, one in _arrays(scene).items() if name not in _MADE_ANEW}
    columns = {
        name: pa.LargeListArray.from_arrays([0, one.nbytes], one.reshape(-1).view(np.uint8))
        for name, one in arrays.items()
    }
    kinds = {name: json.dumps([one.dtype.str, one.shape]) for name, one in arrays.items()}
    content = pack_batch(pa.record_batch(columns, metadata=kinds)).to_pybytes()
    path.write_bytes(content + zlib.crc32(content).to_bytes(4))


def _read(path: Path, cell: Cell) -> Scene:
    content = memoryview(path.read_bytes())
    if zlib.crc32(content[:-4]).to_bytes(4) != content[-4:]:
        raise ValueError("The scene is damaged.")
    batch = unpack_batch(content[:-4])
    arrays: dict[str, Any] = dict.fromkeys(_MADE_ANEW, np.zeros(1))
    for name, kind in batch.schema.metadata.items():
        dtype, shape = json.loads(kind)
        arrays[name.decode()] = batch[name.decode()].values.to_numpy().view(dtype).reshape(shape).copy()
    scene = _from_arrays(Scene, arrays | {"cell": cell})
    walls = scene.geometry
    return replace(scene, geometry=build_geometry(walls.walls, walls.reflectance, walls.segments, walls.ground))


class SceneCache:
    """Threads that ask for one scene at once share one build. The disk copy is dropped when it is the least used."""

    def __init__(self, directory: Path, limit_bytes: float) -> None:
        self._directory = directory
        self._limit_bytes = limit_bytes
        memory: LRUCache[Any, Scene] = LRUCache(_IN_MEMORY_BYTES, _size_bytes)
        self._remembered = cached(memory, key=self._path, condition=threading.Condition())(self._load_or_build)

    def get(self, source: MapSource, cell: Cell, overrides: Overrides = NO_OVERRIDES) -> Scene:
        return self._remembered(source, cell, overrides)

    def free_memory(self) -> None:
        self._remembered.cache_clear()

    def _path(self, source: MapSource, cell: Cell, overrides: Overrides) -> Path:
        return self._directory / f"{source.key}-{cell.id}-{scene_version()}{overrides.key}.scene"

    def _load_or_build(self, source: MapSource, cell: Cell, overrides: Overrides) -> Scene:
        path = self._path(source, cell, overrides)
        with suppress(OSError, ValueError):
            os.utime(path)
            return _read(path, cell)
        scene = assemble_scene(cell, read_layers(source, cell, overrides))
        with suppress(OSError):  # a full disk only costs time
            with atomic_write(path, synced=False) as draft:
                _write(scene, draft)
            trim(filter(Path.is_file, self._directory.iterdir()), self._limit_bytes)
        return scene
