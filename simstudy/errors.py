"""The one error that stands for bad input."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause; the command line exits with 2."""
