"""Failures that a user can act on. The command line prints them as one message, without a traceback."""

import re

# A secret may hold a slash, which a careless URI leaves unescaped.
_USER_AND_SECRET = re.compile(r"(?<=://)([^\s/?]*@|[^\s/?:@]*:[^\s@]*@)")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s=]*=\S*?(?=[.,:;)'\"]*(\s|$))")


class DocsieveError(Exception):
    """A mistake in the input or the options. The message gives the cause and the fix; retrying will not help."""

    exit_status = 2

    def __str__(self) -> str:
        return without_credentials(super().__str__())


class TemporaryError(DocsieveError):
    """Something outside the input is in the way, such as a held lock or a busy cluster. A retry may succeed."""

    exit_status = 75  # EX_TEMPFAIL


def without_credentials(text: str) -> str:
    """The text with each URI's `user:secret@` and `?query` left out."""
    return _QUERY.sub(r"\1", _USER_AND_SECRET.sub("", text))
