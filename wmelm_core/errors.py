"""What the library raises when the fault lies in what it was given."""


class InputError(ValueError):
    """Data or settings that cannot be used. `code` is stable; the message names the cause."""

    def __init__(self, message: str, code: str = "invalid_data") -> None:
        super().__init__(message)
        self.code = code


class LimitError(InputError):
    """Input past a documented limit of size."""

    def __init__(self, message: str, code: str = "too_large") -> None:
        super().__init__(message, code)


class FormatError(InputError):
    """A saved model that is damaged, or was written by a newer version."""

    def __init__(self, message: str, code: str = "invalid_model_file") -> None:
        super().__init__(message, code)
