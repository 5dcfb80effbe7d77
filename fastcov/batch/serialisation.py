"""Typed records as zip archives: data frames as Arrow streams, arrays as .npy, and the structure as one JSON value."""

import io
import json
import zipfile
from collections.abc import Collection

import msgspec
import numpy as np
import polars as pl

VALUES_MEMBER = "values.json"
# Below 0, Zstandard only removes repeats. Its entropy coding gains 3% on these arrays, and doubles the time.
_LEVELS = {zipfile.ZIP_DEFLATED: 1, zipfile.ZIP_ZSTANDARD: -1}


def pack_record(record: object) -> bytes:
    """Serialise a record.

    Args:
        record: Dataclasses, dicts, sequences and scalars, with arrays and data frames anywhere among them.

    Returns:
        The archive. Its JSON has the name of a member in place of each array and data frame.
    """
    content = io.BytesIO()
    member_names: dict[int, str] = {}  # by object identity, so that a shared table is stored once
    with zipfile.ZipFile(content, "w") as archive:

        def write_member(name: str, data: bytes, compression: int) -> str:
            archive.writestr(zipfile.ZipInfo(name), data, compression, compresslevel=_LEVELS.get(compression))
            return name

        def encode_value(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if id(value) in member_names:
                return member_names[id(value)]
            data = io.BytesIO()
            if isinstance(value, pl.DataFrame):
                value.rechunk().write_ipc_stream(data, compression="zstd")
                name = write_member(f"{len(member_names)}.arrows", data.getvalue(), zipfile.ZIP_STORED)
            elif isinstance(value, np.ndarray):
                np.save(data, value, allow_pickle=False)
                name = write_member(f"{len(member_names)}.npy", data.getvalue(), zipfile.ZIP_ZSTANDARD)
            else:
                raise TypeError(f"A {type(value).__name__} cannot be stored.")
            member_names[id(value)] = name
            return name

        # The standard library's JSON keeps NaN and infinity, which msgspec's would turn into null.
        values = json.dumps(msgspec.to_builtins(record, enc_hook=encode_value))
        write_member(VALUES_MEMBER, values.encode(), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def unpack_record[Record](
    archive: zipfile.ZipFile, record_type: type[Record], keys: Collection[str] | None = None
) -> Record:
    """Undo `pack_record`, and validate the result against its type.

    Args:
        archive: The open archive.
        record_type: The type. Only the arrays and data frames that it has a field for are read.
        keys: The top-level keys to read. The default is all.

    Returns:
        The record.
    """
    values = json.loads(archive.read(VALUES_MEMBER))
    if keys is not None:
        values = {key: values[key] for key in keys}
    members: dict[str, np.ndarray | pl.DataFrame] = {}

    def decode_member(_: type, name: str) -> np.ndarray | pl.DataFrame:
        if name not in members:
            members[name] = read_array(archive, name) if name.endswith(".npy") else read_table(archive, name)
        return members[name]

    return msgspec.convert(values, record_type, dec_hook=decode_member)


def read_table(archive: zipfile.ZipFile, name: str) -> pl.DataFrame:
    """Read the Arrow or Parquet member `name` of an `archive`."""
    content = io.BytesIO(archive.read(name))
    return pl.read_parquet(content) if name.endswith(".parquet") else pl.read_ipc_stream(content)


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Read the .npy member `name` of an `archive`."""
    return np.load(io.BytesIO(archive.read(name)))
