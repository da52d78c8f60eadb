"""The checks that compare a manifest's rows with each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from ..aspects.question import MAX_LABELS
from .problems import Problems, name_rows
from .rows import Entry
from .split import MIN_PER_SIDE


def check_labels(entries: Sequence[Entry], problems: Problems) -> None:
    """There are neither too few classes nor too many, they can be told apart, and no image is in two."""
    labels = sorted(_by(entries, lambda entry: entry.label))
    if not 2 <= len(labels) <= MAX_LABELS:
        shown = f": {', '.join(map(repr, labels[:5]))}{', …' * (len(labels) > 5)}" if labels else ""
        problems.add([], f"there must be from 2 to {MAX_LABELS} different labels, got {len(labels):,}{shown}")
    for kind, key in (
        ("labels differ only in letter case, so answers cannot tell them apart", lambda entry: entry.label.casefold()),
        ("identical images have different labels", _pixels),
    ):
        for alike in _by(entries, key).values():
            if len(spellings := _by(alike, lambda entry: entry.label)) > 1:
                _add_conflict(kind, spellings, problems)


def check_leaks(entries: Sequence[Entry], problems: Problems) -> None:
    """No group and no image is on both sides of the split."""
    for group, alike in _by(entries, lambda entry: entry.group).items():
        if len(sides := _by(alike, lambda entry: entry.split)) > 1:
            _add_conflict("a group is on both sides of the split", sides, problems, name=f" ({group!r})")
    for alike in _by(entries, _pixels).values():
        if len(sides := _by(alike, lambda entry: entry.split)) > 1:
            _add_conflict("identical images are on both sides of the split", sides, problems)


def check_class_sizes(entries: Sequence[Entry], problems: Problems, *, split_given: bool) -> None:
    """Every class has enough images on each side."""
    need = f"a class needs at least {MIN_PER_SIDE} training and {MIN_PER_SIDE} test images"
    for label, members in _by(entries, lambda entry: entry.label).items():
        sides = Counter(entry.split for entry in members)
        # A row with a bad split word is reported already, and may turn out to be on either side.
        if sum(max(0, MIN_PER_SIDE - sides[side]) for side in ("train", "test")) <= sides[""]:
            continue
        if len(members) < 2 * MIN_PER_SIDE:
            cause = f"has only {len(members)} image{'s' * (len(members) > 1)}"
        elif split_given:
            cause = f"has {sides['train']} for training (train or val) and {sides['test']} for testing"
        else:
            cause = f"has {len(members)} images, but no such split was found that keeps groups and copies together"
        problems.add((entry.row for entry in members), f"the class {label!r} {cause}: {need}", kind=need)


def describe_copies(entries: Sequence[Entry]) -> list[str]:
    """Notes on the copies that were found. Those with different labels are mislabelled, or differ very little."""
    pictures = _by(entries, lambda entry: entry.picture).values()
    notes = []
    if repeats := len(entries) - len(pictures):
        count = f"{repeats:,} of {len(entries):,} images repeat another"
        notes.append(f"copies stay on one side of the split, and count once in scores: {count}")
    if mixed := [alike for alike in pictures if len({entry.label for entry in alike}) > 1]:
        first = name_rows(entry.row for entry in mixed[0])
        notes.append(f"nearly identical images have different labels in {len(mixed):,} of the pictures: check {first}")
    return notes


def _pixels(entry: Entry) -> str:
    return entry.file.digest if entry.file else ""


def _by(entries: Iterable[Entry], key: Callable[[Entry], str]) -> dict[str, list[Entry]]:
    """The entries that share each value of `key`, leaving out those for which it is empty."""
    found = defaultdict(list)
    for entry in entries:
        if value := key(entry):
            found[value].append(entry)
    return found


def _add_conflict(kind: str, sides: dict[str, list[Entry]], problems: Problems, *, name: str = "") -> None:
    rows = {value: [entry.row for entry in members] for value, members in sides.items()}
    detail = "; ".join(f"{value!r} in {name_rows(numbers)}" for value, numbers in rows.items())
    problems.add((row for numbers in rows.values() for row in numbers), f"{kind}{name}: {detail}", kind=kind)
