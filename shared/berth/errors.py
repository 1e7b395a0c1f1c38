"""The error that the command line shows as one line, with no traceback."""


class InputError(Exception):
    """Something the user gave Berth cannot be used. The message names the cause and where it is."""
