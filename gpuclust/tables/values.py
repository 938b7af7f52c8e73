"""What a column's cells mean: numbers, dates or categories. Each step is one Arrow pass over a column."""

import contextlib
import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as _compute

pc: Any = _compute  # its functions are generated on import, out of a type checker's sight

EXCEL_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
BLANKS = ("", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", *EXCEL_ERRORS)
# Among words these may be categories in their own right.
BLANKS_AMONG_NUMBERS = ("-", "--", "\u2013", "\u2014", ".", "na", "n.a.", "None", "none", "missing")
_SPACES = " '\u00a0\u202f\u2019"
_GROUPERS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_NUMBERS = {
    mark: rf"(?i)^[+-]?(((\d+|[1-9]\d?\d?({group}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf)$"
    for mark, group in _GROUPERS.items()
}
_ACCOUNTING = r"^\([\d.,]+\)$|^[\d.,]+-$"
_UNIT = re.compile(r"(?<=\d)(\s°?[^\W\d_]|°|[a-zµ](?=[a-z]))[A-Za-z/²³]*$")  # 12A and 5G are names
_ISO_DATE = r"^\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d:\d\d.*)?$"
_EXACT = 2**53
_SAMPLE = 1000


class Spelling(NamedTuple):
    """How a file writes its values. ``trust_points`` says that 1.234 cannot stand for 1234."""

    decimal: str | None = None
    na: tuple[str, ...] = ()
    trust_points: bool = True


class BadCell(Exception):
    """Carries a row and what is wrong with its value, for the table to say where that is."""


def is_text(cells: Any) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def plain(cells: Any) -> Any:
    """Undo the encodings that Arrow's functions do not take."""
    if pa.types.is_dictionary(cells.type):
        return cells.cast(cells.type.value_type)
    return cells.cast(pa.large_string()) if cells.type == pa.string_view() else cells


def _matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, pattern)


def _count(mask: Any) -> int:
    return pc.sum(mask).as_py() or 0


def _first(mask: Any) -> int:
    return pc.index(mask, True).as_py()


def _without(texts: Any, blanks: tuple[str, ...]) -> Any:
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.is_in(texts, pa.array(blanks, texts.type)), None, texts)


def unit_of(cells: Any) -> str:
    """Return the unit that every value ends in, as in 12 kg, or else nothing."""
    for part in (cells[:_SAMPLE], cells):
        texts = pc.drop_null(_without(part, BLANKS + BLANKS_AMONG_NUMBERS))
        unit = _UNIT.search(texts[0].as_py()) if len(texts) else None
        if len(texts) and not (unit and pc.all(pc.ends_with(texts, unit[0])).as_py()):
            return ""
    return unit[0] if unit else ""


def _bare(texts: Any) -> Any:
    """Drop a unit, currency or per cent sign that every value carries, and straighten minus signs."""
    if unit := unit_of(texts):
        texts = pc.utf8_slice_codeunits(texts, 0, -len(unit))
    first = pc.drop_null(texts)[:1].to_pylist()
    sign = re.search("[$€£¥%]", first[0]) if first else None
    if sign and pc.all(pc.match_substring(texts, sign[0])).as_py():
        texts = pc.replace_substring_regex(texts, f"[{_SPACES}]?[{sign[0]}][{_SPACES}]?", "")
    return pc.replace_substring(texts, "\u2212", "-")


def _decimal_of(texts: Any) -> str | None:
    points, commas = (_count(_matches(texts, _NUMBERS[mark])) for mark in ".,")
    if points == commas or 2 * max(points, commas) <= len(texts) - texts.null_count:
        return None
    return "." if points > commas else ","


def shared_decimal(columns: list[Any]) -> str | None:
    """Return the decimal mark that the first rows prove, unless the columns disagree."""
    samples = (
        _without(cells[:_SAMPLE], BLANKS + BLANKS_AMONG_NUMBERS) for cells in columns if is_text(cells)
    )
    marks = {_decimal_of(_bare(sample)) for sample in samples} - {None}
    return marks.pop() if len(marks) == 1 else None


def _plain_numbers(texts: Any, spelling: Spelling) -> Any:
    """Return the column as floats if a cast is enough, which is several times faster than a pattern."""
    if spelling.decimal == "," or not (spelling.decimal or spelling.trust_points):
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        if spelling.decimal:
            texts = pc.replace_substring(texts, ",", ".")
    with contextlib.suppress(pa.ArrowInvalid):
        texts[:_SAMPLE].cast(pa.float64())  # a failing cast does not stop at the first failure
        return texts.cast(pa.float64())
    return None


def _written_numbers(texts: Any, spelling: Spelling) -> Any:
    """Return floats from numbers as people write them, or None if most values are something else."""
    numeric = _matches(texts, "|".join([*_NUMBERS.values(), _ACCOUNTING]))
    if 2 * _count(numeric) <= len(texts) - texts.null_count or _are_codes(texts):
        return None
    mark = spelling.decimal or _decimal_of(texts)
    bad = pc.invert(_matches(texts, _NUMBERS[mark or "."]))
    if _count(bad):
        raise BadCell(
            _first(bad),
            "among numbers. Correct it, or pass --na with that text if it means a blank, --decimal if the "
            "decimal mark was mistaken, --header or --skip if the header was, or --subheader or --footer "
            "if the row is not data.",
        )
    if mark is None and _count(unsure := _matches(texts, "," if spelling.trust_points else "[.,]")):
        raise BadCell(
            _first(unsure),
            "where the mark may set off decimals or thousands. Pass --decimal . or --decimal ,",
        )
    digits = pc.replace_substring_regex(texts, _GROUPERS[mark or "."], "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def _are_codes(texts: Any) -> bool:
    """Say whether whole numbers would lose leading zeros or last digits as floats."""
    long = pc.unique(texts.filter(_matches(texts, r"^[+-]?(0\d+|\d{16,})$")))
    if not len(long) or _count(_matches(texts, r"^[+-]?\d*[.,]\d*[1-9]\d*$")):
        return False
    return _count(_matches(long, r"^[+-]?(0|\d{17})")) > 0 or any(
        abs(int(v)) > _EXACT for v in long.to_pylist()
    )


def _numbers(cells: Any, spelling: Spelling) -> Any:
    texts, numbers = cells, _plain_numbers(cells, spelling)
    if numbers is None:
        texts = _without(cells, BLANKS + BLANKS_AMONG_NUMBERS + spelling.na)
        if texts.null_count == len(texts) and _count(pc.is_valid(_without(cells, BLANKS + spelling.na))):
            return None
        numbers = _plain_numbers(texts, spelling)
    if numbers is None:
        return _written_numbers(_bare(texts), spelling)
    whole = pc.all(pc.or_(pc.equal(pc.floor(numbers), numbers), pc.is_nan(numbers))).as_py()
    return None if whole and _are_codes(texts) else numbers


def _dates(texts: Any) -> pd.Series | None:
    if pc.all(_matches(texts, _ISO_DATE)).as_py():
        with contextlib.suppress(ValueError):
            return pd.to_datetime(texts.to_pandas(), format="ISO8601", utc=True).dt.tz_localize(None)
    return None


def blanked(numbers: np.ndarray, spelling: Spelling) -> np.ndarray:
    """Return numbers with NaN for those that --na names. Refuse infinities."""
    codes = [float(v.replace(",", ".")) for v in spelling.na if re.fullmatch(r"(?i)-?(\d+[.,]?\d*|inf)", v)]
    if codes:
        numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
    if numbers.dtype.kind == "f" and any(np.isinf(f.reduce(numbers, axis=None)) for f in (np.fmin, np.fmax)):
        row = int(np.isinf(numbers).reshape(len(numbers), -1).any(axis=1).argmax())
        raise BadCell(row, "but infinite values cannot be clustered. Correct it, or pass --na inf --na=-inf.")
    return numbers


def parsed(cells: Any, spelling: Spelling) -> pd.Series:
    """Return float64, datetime64 (in UTC, if a zone is given) or categories."""
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.cast(pa.timestamp("us"), safe=False).to_pandas()
    if pa.types.is_duration(kind):
        return cells.to_pandas() / pd.Timedelta(seconds=1)
    if pa.types.is_decimal(kind):
        return parsed(cells.cast(pa.string()), Spelling(".", spelling.na))
    numbers = _numbers(cells, spelling) if is_text(cells) else None
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        numbers = cells.cast(pa.float64())
    elif pa.types.is_integer(kind):
        with contextlib.suppress(pa.ArrowInvalid):  # raised if digits would be lost
            numbers = cells.cast(pa.float64())
    if numbers is not None:
        array = np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in numbers.chunks])
        return pd.Series(blanked(array, spelling), copy=False)
    dates = _dates(_without(cells, BLANKS + spelling.na)) if is_text(cells) else None
    return categories(cells, spelling) if dates is None else dates.dt.as_unit("us")


def spelled(cells: Any) -> Any:
    """Return any column as text, with 3 for 3.0 and no time of day for midnight."""
    kind = cells.type
    if is_text(cells):
        return cells
    if pa.types.is_floating(kind):
        wide = cells.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less_equal(pc.abs(wide), float(_EXACT)))
        integers = pc.if_else(whole, wide, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(integers, pc.if_else(pc.is_nan(wide), None, cells.cast(pa.string())))
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        texts = pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
        return pc.replace_substring_regex(texts, " 00:00:00$", "")
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not pa.types.is_duration(kind):
            return cells.cast(pa.string())
    return pa.chunked_array([[None if v is None else str(v) for v in cells.to_pylist()]], pa.string())


def tidy(text: str) -> str:
    """Make texts that look the same equal."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def categories(cells: Any, spelling: Spelling) -> pd.Series:
    """Return sorted categories. Spreadsheets retype true as TRUE and 3.0 as 3, so each pair is one."""
    encoded = spelled(cells).cast(pa.large_string()).combine_chunks().dictionary_encode()
    words = _without(encoded.dictionary, BLANKS + spelling.na)
    if not pc.all(pc.string_is_ascii(words)).as_py():
        words = pa.array([word and tidy(word) for word in words.to_pylist()], words.type)
    if spelling.decimal != ",":
        words = pc.replace_substring_regex(words, r"^(-?\d+)\.0$", r"\1")
    words = pc.if_else(_matches(words, "(?i)^(true|false)$"), pc.ascii_lower(words), words)
    codes, names = pd.factorize(words.to_pandas(), sort=True)
    codes = np.append(codes, -1)[encoded.indices.fill_null(-1).to_numpy()]
    return pd.Series(pd.Categorical.from_codes(codes, names))
