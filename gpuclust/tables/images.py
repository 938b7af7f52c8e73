"""Pictures as one row for each pixel, and back as each cluster's mean colour."""

import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np

from .limits import check_size
from .options import Reading
from .table import Picture, Table

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
FORMATS |= {".bmp": "BMP", ".webp": "WEBP", ".gif": "GIF"}
_OPTIONS: dict[str, dict[str, Any]] = {"JPEG": {"quality": 95}, "WEBP": {"lossless": True}}
_LONGEST_SIDES = {"JPEG": 65_500, "WEBP": 16_383, "GIF": 65_535}


def read_image(path: Path, reading: Reading) -> Table:
    from PIL import Image, ImageOps

    try:
        # Naming the formats keeps out those that Pillow reads by running another program.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=[*FORMATS.values()]) as file:
            check_size(file.width * file.height, "pixels", 16)
            notes = ["read the first frame only"] * (
                getattr(file, "is_animated", False) and file.format != "MPO"
            )
            image = ImageOps.exif_transpose(file)
    except (Image.DecompressionBombError, Image.UnidentifiedImageError, SyntaxError) as error:
        raise ValueError(f"it is damaged, too large or not a picture ({error}).") from error
    alpha, profile = None, None if image.mode in ("CMYK", "LAB") else image.info.get("icc_profile")
    if not image.mode.startswith(("I", "F")):  # converting these would clip them to 8 bits
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            image = image.convert(mode + "A")
            alpha = np.asarray(image.getchannel("A"))
        image = image.convert(mode)
    pixels = np.asarray(image).reshape(image.height * image.width, -1)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    picture = Picture(
        image.height, image.width, None if alpha is None or alpha.min() == 255 else alpha, profile
    )
    return Table(path, [pixels], ["colour"], notes=notes, picture=picture)


def check_image(path: Path, table: Table) -> None:
    kind, picture = FORMATS[path.suffix.lower()], table.picture
    if picture is None:
        raise ValueError(f"{path}: only a picture can be written as a picture.")
    if picture.alpha is not None and kind not in ("PNG", "TIFF", "WEBP"):
        raise ValueError(f"{path}: this format would lose the picture's transparency. Use .png.")
    if kind != "TIFF" and table.cells[0].dtype.itemsize > (2 if kind == "PNG" else 1):
        raise ValueError(f"{path}: this format would lose the picture's bit depth. Use .tiff.")
    if max(picture.height, picture.width) > _LONGEST_SIDES.get(kind, 2**31):
        raise ValueError(f"{path}: this format holds {_LONGEST_SIDES[kind]:,} pixels a side. Use .png.")


def write_image(file: IO[bytes], suffix: str, table: Table, labels: np.ndarray) -> None:
    from PIL import Image

    assert table.picture is not None
    (height, width, alpha, profile), pixels, groups = table.picture, table.cells[0], labels + 1
    weights = np.ones(len(groups)) if alpha is None else alpha.ravel() + 1e-9  # hidden colours do not count
    sums = np.stack([np.bincount(groups, channel * weights) for channel in pixels.T], axis=1)
    means = sums / np.maximum(np.bincount(groups, weights), 1e-9)[:, None]
    colours = (means if pixels.dtype.kind == "f" else means.round()).astype(pixels.dtype)[groups]
    image = Image.fromarray(colours.reshape((height, width, 3) if pixels.shape[1] == 3 else (height, width)))
    if alpha is not None:
        image.putalpha(Image.fromarray(alpha))
    image.save(file, FORMATS[suffix], icc_profile=profile, **_OPTIONS.get(FORMATS[suffix], {}))
