"""Matching names, as people retype them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import quote

MOST_LISTED = 12  # names in one message


def fold(text: str) -> str:
    """`text` without what people vary freely: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def squeeze(name: str) -> str:
    """A name folded further, so that `body_mass`, `Body Mass` and `bodyMass` agree."""
    return re.sub(r"[\s_]", "", fold(name))


def match_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands in `names`, or None. The most exact match wins."""
    places: list[int | None] = [None] * len(wanted)
    for simplify in (str, fold, squeeze):
        if None not in places:
            break
        taken = set(places)
        free: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            if place not in taken:
                free.setdefault(simplify(name), []).append(place)
        for i, name in enumerate(wanted):
            found = free.pop(simplify(name), []) if places[i] is None else []
            if len(found) > 1:
                twins = listed([names[place] for place in found])
                message = f"Column {quote(name)} could be any of {twins}. Rename all but one."
                raise InputError(message, "ambiguous_column")
            if found:
                places[i] = found[0]
    return places


def find_column(name: str, names: Sequence[str]) -> str:
    """The one of `names` that `name` means. A whole number is a position, counting from 1."""
    place = match_columns([name], names)[0]
    if place is not None:
        return names[place]
    # Among columns called 1, 2, 3, a position would be taken for a name.
    by_position = re.fullmatch(r"[0-9]{1,6}", name.strip()) and "1" not in names
    if by_position and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise InputError(f"There is no column {quote(name)}. {nearest(name, names)}", "unknown_column")


def nearest(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the likely meanings of a name that was not found."""
    folded = {fold(other)[:200]: other for other in names}
    key = fold(name)[:200]
    near = difflib.get_close_matches(key, folded) or [other for other in folded if key in other]
    hint = f"Did you mean {listed([folded[other] for other in near[:3]], ' or ')}? " if near else ""
    if not (near or name.isascii() or all(other.isascii() for other in names)):
        hint = "If a file's letters look wrong, set `encoding`. "
    return f"{hint}The columns are {listed(names)}."


def listed(names: Sequence[str], joint: str = ", ") -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return joint.join(quote(name) for name in names[:MOST_LISTED]) + more


def positional_name(place: int) -> str:
    """What a file's column is called when it has no header."""
    return f"column_{place + 1}"
