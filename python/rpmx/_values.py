"""What the cells of a column hold: numbers, dates, booleans or words."""

import contextlib
import datetime as dt
import enum
import math
import numbers
import re
import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NoReturn

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray

from rpmx._errors import DataError

Floats = NDArray[np.float64]
Kind = Literal["number", "boolean", "date", "word"]

_MISSING = frozenset({"", ".", "na", "n/a", "nan", "#n/a", "<na>", "null"})
_BOOLEANS = {"false": 0.0, "true": 1.0, "0": 0.0, "1": 1.0}
_PLAIN_NUMBERS = frozenset({int, float, np.int64, np.float64, type(None)})
# Codes as short as these can differ in case alone on purpose, as the genotypes Aa and aa do.
_SHORT_CODE = 2
_SHORT_WORDS = frozenset({"no", "y", "n", "m", "f"})
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LIKE_A_NUMBER = re.compile(r"[-+<>$€£ ]*\d[\d.,'/: ]*[%€]?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = dt.timedelta(days=1)
# With more distinct numbers than this among its words, a column was meant to be numeric.
_FEW_NUMBERS = 5


@dataclass(frozen=True)
class Values:
    """A column as numbers, with NaN for missing. Dates are days since 1970, and words index `words`."""

    name: str
    kind: Kind
    numbers: Floats
    words: tuple[str, ...] = ()
    order: tuple[str, ...] | None = None
    """The order that the column's type gives its words, if any."""

    def label(self, number: float) -> str:
        """One value as a reader would write it."""
        match self.kind:
            case "word":
                return self.words[int(number)]
            case "boolean":
                return str(bool(number))
            case "date":
                return str(_EPOCH + number * _DAY).removesuffix(" 00:00:00")
        # A single-precision 0.1 was written as 0.1 too.
        is_single = not float(number).is_integer() and float(np.float32(number)) == number
        return _spell(float(str(np.float32(number))) if is_single else number)

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        """Fail at the first row that is wrong."""
        if wrong.any():
            row = int(wrong.argmax())
            shown = "nothing" if np.isnan(self.numbers[row]) else repr(self.label(self.numbers[row]))
            raise DataError(f"Column {self.name!r} holds {shown} in row {row}, {problem}")


@dataclass(frozen=True)
class Cells:
    """A column as it was given. A `declared` one had a categorical type, so its levels stand as they are."""

    name: str
    cells: NDArray[Any]
    declared: bool = False
    order: tuple[Any, ...] | None = None
    """The levels of a column with an ordered type."""

    def read(self, wanted: Literal["numbers", "levels"] | None = None) -> Values:
        """Text that spells numbers or dates becomes them. `wanted` settles what a mix of both is."""
        values = self._read(wanted)
        values.refuse(np.isinf(values.numbers), "which is not finite. Correct it, or make it missing.")
        return values

    def spelt(self, known: Collection[str]) -> Values:
        """Every cell as a word. One that spells a missing value is missing unless it is `known`."""
        texts, codes = self._distinct_texts()
        return self._words([text if text in known or not _is_missing(text) else None for text in texts], codes)

    def _read(self, wanted: str | None) -> Values:
        match self.cells.dtype.kind:
            case "f" | "i" | "u":
                return Values(self.name, "number", self.cells.astype(np.float64))
            case "b":
                return Values(self.name, "boolean", self.cells.astype(np.float64))
            case "M":
                return Values(self.name, "date", self._days_since_epoch())
            case "m":
                return Values(self.name, "number", _days(self.cells))
            case "O" if not self.declared and set(map(type, self.cells)) <= _PLAIN_NUMBERS:
                with contextlib.suppress(OverflowError):
                    return Values(self.name, "number", self.cells.astype(np.float64))
        texts, codes = self._distinct_texts()
        if self.declared and wanted != "numbers":
            return self._words([text or None for text in texts], codes)
        texts = [None if _is_missing(text) else text for text in texts]
        for kind, parsed in _readings(texts):
            if all(text is None or number is not None for text, number in zip(texts, parsed, strict=True)):
                return Values(self.name, kind, np.array(parsed, dtype=np.float64)[codes])
        if wanted != "levels":
            self._refuse_strays(texts, codes, insist=wanted == "numbers")
        return self._words(self._merge_cases(texts, codes), codes)

    def _days_since_epoch(self) -> Floats:
        days = self.cells.astype("datetime64[D]")
        if (wrong := (days < np.datetime64(dt.date.min)) | (days > np.datetime64(dt.date.max))).any():
            raise DataError(
                f"Column {self.name!r} holds a date outside the years 1 to 9999 in row {wrong.argmax()}. "
                "Correct it, or make it missing."
            )
        return _days(self.cells.astype("datetime64[us]") - np.datetime64(0, "us"))

    def _distinct_texts(self) -> tuple[list[str | None], NDArray[np.intp]]:
        index: dict[str | None, int] = {}
        codes: list[int] = []
        # As Python objects, numpy's finest dates and durations turn into bare integers.
        for cell in self.cells if self.cells.dtype.kind in "Mm" else self.cells.tolist():
            try:
                codes.append(index.setdefault(cell if type(cell) is str else _text(cell), len(index)))
            except (TypeError, ValueError):
                raise DataError(
                    f"Column {self.name!r} holds a value of type {type(cell).__name__} in row {len(codes)}, "
                    "which is no number, date or text. Convert it, or name the covariates without it."
                ) from None
        return [text and _tidy(text) for text in index], np.array(codes, dtype=np.intp)

    def _refuse_strays(self, texts: list[str | None], codes: NDArray[np.intp], insist: bool) -> None:
        """Fail at the first cell that the reading which suits the most cells cannot read."""
        present = np.array([text is not None for text in texts])
        numeric = np.array([bool(text and (_LIKE_A_NUMBER.fullmatch(text) or _date(text))) for text in texts])
        numeric |= np.array([_number(text) is not None for text in texts])
        if insist or (numeric.sum() > _FEW_NUMBERS and numeric[codes].sum() >= 0.8 * present[codes].sum()):
            unread = (present & np.isnan(np.array(parsed, dtype=np.float64)) for _, parsed in _readings(texts))
            self._refuse_text(texts, codes, int(min((mask[codes] for mask in unread), key=np.sum).argmax()))

    def _refuse_text(self, texts: list[str | None], codes: NDArray[np.intp], row: int) -> NoReturn:
        raise DataError(
            f"Column {self.name!r} should hold plain numbers, or dates like 2024-12-31, but row {row} holds "
            f"{texts[codes[row]]!r}. Correct it or make it missing; if the values are categories, give the "
            "column a categorical type."
        )

    def _merge_cases(self, texts: list[str | None], codes: NDArray[np.intp]) -> list[str | None]:
        """Give words that differ in letter case alone their most common spelling."""
        spellings: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
            if text is not None:
                spellings[text.casefold()][text] += count
        for folded, counts in spellings.items():
            if len(counts) > 1 and is_short_code(folded):
                raise DataError(
                    f"Column {self.name!r} holds {' and '.join(map(repr, counts))}, which differ only in "
                    "letter case. Spell them alike if they are one level, or give the column a "
                    "categorical type."
                )
        usual = {folded: max(sorted(counts), key=counts.__getitem__) for folded, counts in spellings.items()}
        return [None if text is None else usual[text.casefold()] for text in texts]

    def _words(self, texts: list[str | None], codes: NDArray[np.intp]) -> Values:
        words = sorted({text for text in texts if text is not None})
        order = None if self.order is None else tuple(_tidy(_text(level) or "") for level in self.order)
        positions: dict[str | None, int] = {word: position for position, word in enumerate(words)}
        numbers = np.array([positions.get(text) for text in texts], dtype=np.float64)
        return Values(self.name, "word", numbers[codes], tuple(words), order)


def is_short_code(text: str) -> bool:
    """Whether letter case may be all that tells this text from another level."""
    return len(text) <= _SHORT_CODE and text.casefold() not in _SHORT_WORDS


def _is_missing(text: str | None) -> bool:
    return text is None or text.casefold() in _MISSING


def _tidy(text: str) -> str:
    """With single spaces, composed accents, and escapes for what a wrong decoding left behind."""
    return unicodedata.normalize("NFC", " ".join(text.split())).encode(errors="backslashreplace").decode()


def _spell(number: float) -> str:
    # Adding zero makes -0 into 0.
    return repr(float(number) + 0.0).removesuffix(".0")


def _days(durations: NDArray[Any]) -> Floats:
    """Months and years count at their average length."""
    if np.datetime_data(durations.dtype)[0] in ("Y", "M"):
        durations = durations.astype("timedelta64[s]")
    return np.asarray(durations / np.timedelta64(1, "D"), dtype=np.float64)


def _text(cell: object) -> str | None:
    """One cell as text, from which numbers and dates are read back exactly."""
    match cell:
        case None:
            return None
        case enum.Enum():
            return cell.name
        case str() | bool() | np.bool_() | uuid.UUID():
            return str(cell)
        case bytes():
            return cell.decode()
        case np.datetime64():
            return _text(cell.astype("datetime64[us]").item())
        case dt.date():
            return None if cell != cell else str(cell).removesuffix(" 00:00:00")
        case np.timedelta64():
            return _text(float(_days(np.asarray(cell))))
        case numbers.Integral():
            # Unlike str, Decimal spells an integer of any length.
            return str(Decimal(int(cell)))
        case numbers.Real() | Decimal():
            return None if math.isnan(cell) else _spell(float(cell))
        case dt.timedelta():
            return _spell(cell / _DAY)
        case dt.time():
            return _spell((dt.datetime.combine(_EPOCH, cell, None) - _EPOCH) / _DAY)
    pandas = get_pandas()
    if cell is np.ma.masked or (pandas and cell is pandas.NA):
        return None
    if pandas and isinstance(cell, pandas.Period):
        return _text(cell.start_time)
    if pandas and isinstance(cell, pandas.Interval):
        return str(cell)
    raise TypeError


def _number(text: str | None) -> float | None:
    return float(text) if text and _NUMBER.fullmatch(text) else None


def _date(text: str | None) -> float | None:
    if not text or not _ISO_DATE.fullmatch(text):
        return None
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or dt.timedelta())) / _DAY


def _readings(texts: list[str | None]) -> list[tuple[Kind, list[float | None]]]:
    """The ways to read texts as numbers, with None where a way fails."""
    readings: list[tuple[Kind, list[float | None]]] = [
        ("number", [_number(text) for text in texts]),
        ("boolean", [_BOOLEANS.get((text or "").casefold()) for text in texts]),
        ("date", [_date(text) for text in texts]),
    ]
    if any(text and _DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS.fullmatch(text) for text in texts):
        swapped = [text and text.replace(".", "?").replace(",", ".") for text in texts]
        readings.append(("number", [_number(text) for text in swapped]))
    return readings
