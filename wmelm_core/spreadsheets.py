"""Users' text in a file that a spreadsheet will open."""

import re

# Text that a spreadsheet would run as a formula. A plain number is harmless.
FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
NUMBER = r"^ *[+-][0-9.,]+([eE][+-]?[0-9]+)?$"


def inert(text: str) -> str:
    """The text, after an apostrophe if it would run as a formula."""
    return f"'{text}" if re.match(FORMULA, text) and not re.match(NUMBER, text) else text
