"""Telling a store that is busy or out of reach from a file that is wrong."""

import errno
import re

from docsieve.errors import DocsieveError, TemporaryError

# Arrow and delta-rs give an object store's answer only as text.
_TEMPORARY_ANSWER = re.compile(
    r"AWS Error (SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|REQUEST_TIMEOUT|NETWORK_CONNECTION)"
    r"|google::cloud::Status\((UNAVAILABLE|RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED|INTERNAL)"
    r"|Azure Error: \[(ServerBusy|InternalError|OperationTimedOut)\]"
    r"|(HTTP status|status code:) (408|429|500|502|503|504)\b"
    r"|error sending request"
)
_TEMPORARY_ERRNOS = {
    *(errno.EAGAIN, errno.ETIMEDOUT, errno.ESTALE, errno.ENOTCONN, errno.ECONNRESET, errno.ECONNREFUSED),
    *(errno.ECONNABORTED, errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH),
}


def is_temporary(error: BaseException | None) -> bool:
    """Whether a retry may succeed: this error, or one that caused it, is a 503, a 429, a timeout or the like."""
    if error is None:
        return False
    return (
        isinstance(error, TemporaryError)
        or getattr(error, "errno", None) in _TEMPORARY_ERRNOS
        or (not isinstance(error, DocsieveError) and bool(_TEMPORARY_ANSWER.search(str(error))))
        or is_temporary(error.__cause__)
    )
