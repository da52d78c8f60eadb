"""A manifest's text as cells, whichever way it was saved."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ...errors import UsageError
from .problems import FileProblems, Problems

REQUIRED_COLUMNS = ("image", "label")
BOX_COLUMNS = ("x0", "y0", "x1", "y1")
_COLUMNS = (*REQUIRED_COLUMNS, "split", "group", *BOX_COLUMNS)
_PATH_COLUMNS = ("file_name", "image_file_name")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # rows, since a title or notes may come first
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b"))  # pasting and joining files leave these behind
_OPEN_QUOTE = 'a quote (") is not closed, so the rows after it cannot be read'

Cells = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Listing:
    """The rows of one file that are not blank.

    Attributes:
        name: What messages call the file. Empty if it is the only one.
        folder: What its paths are relative to.
        rows: By row number, the cells of the known columns that are not empty.
        decimal_mark: The one that this kind of file normally has.
    """

    name: str
    folder: Path
    rows: dict[int, Cells]
    decimal_mark: str = "."


def read_table(path: Path, problems: Problems, *, name: str = "") -> Listing:
    """Read CSV, JSON Lines or Parquet. Raises `UsageError` if there is no row to check, and else adds to `problems`."""
    own, decimal_mark = FileProblems(problems, name), "."
    if path.suffix.lower() == ".parquet":
        rows = _read_parquet(path, own)
    else:
        text = _read_text(path)
        lines = io.StringIO(text).readlines()  # str.splitlines would also break at characters that a cell may hold
        if path.suffix.lower() in (".jsonl", ".ndjson") or text.lstrip().startswith("{"):
            rows = _read_json_lines(lines, own)
        else:
            rows, decimal_mark = _read_csv(lines, own)
    if not rows:
        raise problems.error() if problems else UsageError(f"the manifest {path} lists no images")
    return Listing(name=name, folder=path.absolute().parent, rows=rows, decimal_mark=decimal_mark)


def _read_text(path: Path) -> str:
    how_to_save = 'save it as "CSV UTF-8", or as JSON Lines in UTF-8'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read the manifest {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"the manifest {path} is not UTF-8 text: {how_to_save}") from error
    if "\0" in text:
        raise UsageError(f"the manifest {path} is not UTF-8 text: {how_to_save}")
    if re.match(r"\s*\[\s*\{", text):
        raise UsageError(f"the manifest {path} is a JSON array: write one object on each line, with no [ ] or commas")
    return text


def _read_parquet(path: Path, problems: FileProblems) -> dict[int, Cells]:
    import pyarrow.parquet  # slow to load, and few manifests need it

    try:
        file = pyarrow.parquet.ParquetFile(path)
        names = _column_names(file.schema_arrow.names)
        known = {own: name for own, name in zip(file.schema_arrow.names, names, strict=True) if name in _COLUMNS}
        if nested := [own for own in known if pyarrow.types.is_nested(file.schema_arrow.field(own).type)]:
            raise UsageError(f"in {path}, the column {nested[0]!r} must hold paths, text or numbers, not structures")
        records = file.read(list(known)).to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise UsageError(f"cannot read the manifest {path}: {error}") from error
    _check_repeats(names, 0, problems)
    rows = {row: {known[own]: _text(value) for own, value in each.items()} for row, each in enumerate(records, 1)}
    return _usable(rows, names, [], problems)


def _read_csv(lines: list[str], problems: FileProblems) -> tuple[dict[int, Cells], str]:
    """The rows, and the decimal mark that goes with the separator."""
    if lines and re.fullmatch(r'"?sep=."?\W*', lines[0], re.IGNORECASE):
        lines = lines[1:]  # a hint for Excel, which shows no row for it
    separator, header_row, names = _find_header(lines)
    if not names:
        return {}, "."
    _check_repeats(names, header_row, problems)
    rows = {}
    for row, values in islice(_records(lines, separator, problems), header_row, None):
        if extra := [value for value in values[len(names) :] if value]:
            kind = f"more cells than the header has: put quotes around a cell that holds {separator!r}"
            problems.add([row], f"{kind} (left over: {extra[0]!r})", kind=kind)
        if any(values):
            rows[row] = _known(zip(names, values, strict=False), _COLUMNS)
    return _usable(rows, names, [header_row], problems), "," if separator == ";" else "."


def _find_header(lines: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, number and column names of the first row that is most like a header."""
    candidates = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):  # the wrong separator can pair the quotes wrongly
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for row, values in enumerate(islice(reader, _HEADER_WITHIN), 1):
                if any(names := _column_names(values)):
                    likeness = len(set(names).intersection(REQUIRED_COLUMNS)), -row, len(names)
                    candidates.append((likeness, (separator, row, names)))
    return max(candidates)[1] if candidates else (",", 0, [])


def _records(lines: Sequence[str], separator: str, problems: FileProblems) -> Iterator[tuple[int, list[str]]]:
    """Every row and its number. A cell with line breaks in it is still in one row."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    row, start = 1, 0
    try:
        for values in reader:
            if reader.line_num > start + 1:
                # A stray quote silently swallows rows. Strict reading notices, but also refuses a space after a quote.
                list(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield row, [_clean(value) for value in values]
            row, start = row + 1, reader.line_num
    except csv.Error:
        problems.add([row], _OPEN_QUOTE)


def _read_json_lines(lines: Sequence[str], problems: FileProblems) -> dict[int, Cells]:
    # Numbers keep their text, and an object becomes a tuple of pairs, which keeps its repeated keys.
    decoder = json.JSONDecoder(parse_int=str, parse_float=_number_text, parse_constant=str, object_pairs_hook=tuple)
    rows: dict[int, Cells] = {}
    columns: dict[str, None] = {}
    for row, line in enumerate(lines, 1):
        if not (line := _clean(line)):
            continue
        kind = 'not one JSON object such as {"image": "a.png", "label": "left"}'
        try:
            pairs = decoder.decode(line)
        except json.JSONDecodeError as error:
            problems.add([row], f"{kind} ({error.msg}: character {error.colno})", kind=kind)
            continue
        if not isinstance(pairs, tuple):
            problems.add([row], kind)
            continue
        names = _column_names(key for key, _ in pairs)
        columns.update(dict.fromkeys(names))
        _check_repeats(names, row, problems)
        named = [(name, value) for name, (_, value) in zip(names, pairs, strict=True) if name in _COLUMNS]
        if nested := [name for name, value in named if isinstance(value, list | tuple)]:
            problems.add([row], f"{nested[0]} must be one value, not a list or an object")
            continue
        rows[row] = {name: _text(value) for name, value in named}
    return _usable(rows, list(columns), [], problems) if rows else {}


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return _number_text(str(value))
    return json.dumps(value) if isinstance(value, bool) else _clean(str(value))


def _number_text(text: str) -> str:
    """pandas writes a column of whole numbers as 1.0, 2.0 once it has had a gap."""
    return text.removesuffix(".0")


def _column_names(header: Iterable[str]) -> list[str]:
    """The names in one spelling. Hugging Face's name for the column of paths stands for "image"."""
    names = [_clean(name).casefold() for name in header]
    if "image" in names:
        return names
    return ["image" if name in _PATH_COLUMNS else name for name in names]


def _usable(
    rows: dict[int, Cells], names: Sequence[str], header: list[int], problems: FileProblems
) -> dict[int, Cells]:
    """Note the missing columns, and keep what can still be checked without them."""
    found = ", ".join(repr(name[:40]) for name in names[:20] if name)
    missing = [name for name in REQUIRED_COLUMNS if name not in names]
    for name in missing:
        wanted = "'image' or 'file_name'" if name == "image" else repr(name)
        problems.add(header, f"no column is named {wanted} (found: {found})")
    columns = set(_COLUMNS)
    if 0 < len(absent := [name for name in BOX_COLUMNS if name not in names]) < len(BOX_COLUMNS):
        problems.add(header, f"a box needs the columns {', '.join(BOX_COLUMNS)} (missing: {', '.join(absent)})")
        columns -= set(BOX_COLUMNS)
    return {} if missing else {row: _known(cells.items(), columns) for row, cells in rows.items()}


def _check_repeats(names: Sequence[str], row: int, problems: FileProblems) -> None:
    for name, count in Counter(names).items():
        if count > 1 and name in _COLUMNS:
            problems.add([row] if row else [], f"{count} columns are named {name!r}")


def _known(cells: Iterable[tuple[str, str]], columns: Container[str]) -> Cells:
    return {name: value for name, value in cells if value and name in columns}


def _clean(text: str) -> str:
    return text.translate(_INVISIBLE).strip()
