"""A request that is turned down, and how that is worded."""

import re
from collections.abc import Sequence
from typing import Self

from fastapi import HTTPException
from fastapi.responses import JSONResponse

from knowe_jax.errors import InputError, KnoweError

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_FLAG = re.compile(r"\b([Aa]dd|use) --(force|merge|replace|under)\b")
_FIELDS = {"under": "under=CLASS", "replace": "add=false"}


class Refusal(HTTPException):
    """`retry_with` names the field that would get the same request accepted, if it were true."""

    def __init__(self, status: int, detail: str, retry_with: str | None = None) -> None:
        super().__init__(status, detail, _HEADERS.get(status))
        self.fields: dict[str, object] = {"retry_with": retry_with}

    @classmethod
    def busy(cls, unit: str) -> Self:
        return cls(503, f"The server is busy with too many {unit}. Try again shortly.")

    @classmethod
    def of(cls, error: KnoweError) -> Self:
        flags = [flag for _, flag in _FLAG.findall(str(error)) if flag in ("force", "merge")]
        status = 400 if isinstance(error, InputError) else 500
        return cls(status, with_fields(str(error)), flags[-1] if flags else None)

    def response(self) -> JSONResponse:
        detail = self.detail.encode(errors="backslashreplace").decode()  # JSON may hold surrogates.
        return JSONResponse({"detail": detail, **self.fields}, self.status_code, self.headers)


class Stale(Refusal):
    """The sender has not seen what is `changed`. Once it has, it may send `revision`."""

    def __init__(self, cause: str, revision: str, changed: Sequence[str] = ()) -> None:
        remedy = "Nothing was done. If you still want it, send the new `revision`."
        super().__init__(409, f"{cause}. {remedy}")
        self.fields |= {"revision": revision, "changed": changed}


def with_fields(message: str) -> str:
    """Turn a remedy for the command line into one for a request.

    >>> with_fields("Spell them alike or, if they differ, add --force.")
    'Spell them alike or, if they differ, add force=true.'
    """
    return _FLAG.sub(lambda x: f"{x[1]} {_FIELDS.get(x[2], f'{x[2]}=true')}", message)
