"""Tables as text: bytes to blocks of lines, their separator and header, and their cells."""
