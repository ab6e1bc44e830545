"""Faults that a user can fix. Each message names the cause and the fix."""


class ScateError(Exception):
    """scate could not do its work."""

    exit_status = 1


class UsageError(ScateError):
    """The command line or the settings are wrong."""

    exit_status = 2
