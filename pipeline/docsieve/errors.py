"""Failures that a user can act on. The command line prints them as one message, without a traceback."""


class DocsieveError(Exception):
    """A mistake in the input or the options. The message gives the cause and the fix; retrying will not help."""

    exit_status = 2


class TemporaryError(DocsieveError):
    """Something outside the input is in the way, such as a held lock or a busy cluster. A retry may succeed."""

    exit_status = 75  # EX_TEMPFAIL
