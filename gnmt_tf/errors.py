"""Errors that the user can fix."""


class UserError(ValueError):
    """Invalid input. The message names the parameter, its value and the remedy. The command exits with status 2."""


class FileError(UserError):
    """A file is missing, corrupt, locked or unwritable. Unlike other user errors, no change of settings fixes it."""
