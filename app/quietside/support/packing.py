"""Columns as compressed bytes, and back. Callers have threads of their own, so Arrow starts none."""

import pyarrow as pa

PACKED = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
_UNPACKED = pa.ipc.IpcReadOptions(use_threads=False)


def pack_batch(batch: pa.RecordBatch) -> pa.Buffer:
    with pa.ipc.new_stream(packed := pa.BufferOutputStream(), batch.schema, options=PACKED) as writer:
        writer.write_batch(batch)
    return packed.getvalue()


def unpack_batch(packed: bytes | memoryview) -> pa.RecordBatch:
    return pa.ipc.open_stream(packed, options=_UNPACKED).read_next_batch()
