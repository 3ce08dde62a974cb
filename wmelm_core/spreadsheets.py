"""Users' text in a file that a spreadsheet will open."""

import re

# Text that a spreadsheet would run as a formula. A plain number is harmless.
_FORMULA = re.compile(r"(?![+-][\d.]+$)(\s*[=+\-@＝＋－＠]|[\t\r])")


def inert(text: str) -> str:
    """The text, after an apostrophe if it would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
