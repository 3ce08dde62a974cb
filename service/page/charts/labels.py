"""Users' names, as short as a chart needs and still told apart."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, takewhile

import numpy as np

LONGEST_TITLE, LONGEST_LABEL = 60, 24
CONTEXT = 3  # characters kept before the one at which two names part
# Every JavaScript object has these, and Vega keeps its labels as the keys of plain objects.
INHERITED = {
    *("constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "valueOf"),
    *("toString", "toLocaleString", "__proto__", "__defineGetter__", "__defineSetter__"),
    *("__lookupGetter__", "__lookupSetter__"),
}


def short(name: object) -> str:
    return _cut(_printable(name), LONGEST_TITLE)


def labels(names: Iterable[object], longest: int = LONGEST_LABEL) -> np.ndarray:
    """A long name keeps its start and the part that differs from the name most like it.

    Names that would then be the same stay whole.
    """
    texts = [_printable(name) for name in names]
    shared = Counter[str]()  # the length of the start that a name has in common with another
    for pair in pairwise(sorted(texts)):
        alike = sum(takewhile(bool, map(str.__eq__, *pair)))
        for text in pair:
            shared[text] = max(shared[text], alike)
    abridged = [_abridged(text, shared[text], longest) for text in texts]
    uses = Counter(abridged)
    pairs = zip(texts, abridged, strict=True)
    return np.array([label if uses[label] == 1 else text for text, label in pairs], dtype=object)


def _abridged(text: str, shared: int, longest: int) -> str:
    if len(text) <= longest or shared + CONTEXT < longest:
        return _cut(text, longest)
    head = longest // 3
    room = longest - head - 1
    return f"{text[:head]}…{_cut(text[min(shared - CONTEXT, len(text) - room) :], room)}"


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _printable(name: object) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(name))
    return f"{text} " if text in INHERITED else text
