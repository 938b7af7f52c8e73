"""The model file: an uncompressed zip of ``model.json`` and .npy arrays. docs/saving.md has the format."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from ..tables.atomic import atomically
from .values import Decoder, Encoder

FORMAT, VERSION = "gpuclust model", 1
_MANIFEST = "model.json"
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    KeyError,
    IndexError,
    TypeError,
    AttributeError,
    RuntimeError,
    MemoryError,
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, with any preprocessing, to one file that :func:`load` reads on any machine.

    That is any estimator of ours, a model from the command line, or a scikit-learn pipeline of scalers and
    PCA that ends in one. Python functions cannot be saved. The write is atomic.
    """
    check_is_fitted(getattr(model, "estimator", model))
    encoder = Encoder()
    manifest = {"format": FORMAT, "version": VERSION, "gpuclust": __version__, "model": encoder.encode(model)}
    with atomically(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for number, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        manifest["checksum"] = _checksum(archive, manifest["model"])
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))


def load(path: str | os.PathLike[str]) -> Any:
    """Return a saved model. It runs no code from the file, and needs no GPU."""
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            manifest = json.loads(_member(archive, _MANIFEST).read())
            version = int(manifest["version"]) if manifest["format"] == FORMAT else 0
        except (*_DAMAGE, ValueError, OSError):
            version = 0
        if version < 1:
            raise ValueError(f"{path} is not a gpuclust model, or it is cut short.")
        if version > VERSION:
            raise ValueError(
                f"{path} has format version {version}, from a newer gpuclust; this one reads up to "
                f"{VERSION}: upgrade gpuclust."
            )
        try:
            model = Decoder(lambda number: _array(archive, number)).decode(manifest["model"])
            check_is_fitted(getattr(model, "estimator", model))
            if manifest.get("checksum") not in (None, _checksum(archive, manifest["model"])):
                raise ValueError("its parts were changed after it was saved, and may not fit together")
        except (*_DAMAGE, ValueError, OSError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error
    return model


def _checksum(archive: zipfile.ZipFile, model: Any) -> int:
    """Compiled loops trust arrays' shapes, and a zip's own checksums miss a member that is replaced."""
    arrays = {each.filename: each.CRC for each in archive.infolist() if each.filename.endswith(".npy")}
    return zlib.crc32(json.dumps([model, arrays], sort_keys=True).encode())


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    """Without compression, nothing can take more memory than the file's size."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.open(name)


def _array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    with _member(archive, f"{number}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is compared only at the end
            raise ValueError(f"array {number} is longer than it says")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
