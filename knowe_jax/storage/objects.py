"""The objects of gs:// and s3:// buckets, by their exact addresses, through fsspec."""

import contextlib
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from knowe_jax.errors import KnoweError, Unreachable
from knowe_jax.storage.buckets import explained, no_bucket, set_up_libraries

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_PAGE = 1000  # The most that either service lists at once.


def objects_below(
    folder: str, is_deep: bool = True, page: int = _PAGE
) -> Iterator[tuple[str, int]]:
    """Yield the address and the size of each, at any depth if `is_deep`, sorted by name.

    fsspec's own `find` and `ls` return only once they hold the whole listing.
    """
    scheme, bucket, key = _split(folder)
    prefix, token = key and f"{key.rstrip('/')}/", None
    while True:
        try:
            with _reached("list", folder) as system:
                ask = _page_of_gs if scheme == "gs" else _page_of_s3
                found, token = ask(system, bucket, prefix, "" if is_deep else "/", page, token)
        except FileNotFoundError as error:
            raise no_bucket(scheme, bucket) from error
        yield from ((f"{scheme}://{bucket}/{name}", size) for name, size in found)
        if not token:
            return


def size_of(address: str) -> int | None:
    """Return `None` if there is no such object."""
    scheme, bucket, key = _split(address)
    if not key:
        return None
    with contextlib.suppress(FileNotFoundError), _reached("read", address) as system:
        if scheme == "gs":  # fsspec's `info` would also list the bucket, in case it is a folder.
            return int(system.call("GET", "b/{}/o/{}", bucket, key, json_out=True)["size"])
        return system.call_s3("head_object", Bucket=bucket, Key=key, **system.req_kw)[
            "ContentLength"
        ]
    return None


def read_object(address: str, start: int | None = None, end: int | None = None) -> bytes:
    try:
        with _reached("read", address) as system:
            return system.cat_file(address, start, end)
    except KnoweError as error:
        failure = Unreachable(str(error))
        failure.exit_status = error.exit_status
        raise failure from error


def create_object(address: str, content: bytes) -> None:
    """Write it in one step, or raise `FileExistsError`. Of two writers, only one succeeds."""
    try:
        with _reached("write", address) as system:
            system.pipe_file(address, content, mode="create")
    except FileNotFoundError as error:
        raise no_bucket(*_split(address)[:2]) from error


class ObjectReader(io.RawIOBase):
    """Downloads only what is read, as of a zip or a long video."""

    def __init__(self, address: str, size: int) -> None:
        self._address, self._size, self._place = address, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (place := offset + (0, self._place, self._size)[whence]) < 0:
            raise OSError("it is cut short")
        self._place = place
        return place

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        content = self._next(len(view))
        view[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._next(self._size)

    def _next(self, most: int) -> bytes:
        if (end := min(self._place + most, self._size)) <= self._place:
            return b""
        content = read_object(self._address, self._place, end)
        self._place += len(content)
        return content


def _page_of_gs(
    system: Any, bucket: str, prefix: str, delimiter: str, most: int, token: str | None
) -> tuple[list[tuple[str, int]], str | None]:
    query = {"prefix": prefix, "delimiter": delimiter, "maxResults": most, "pageToken": token}
    page = system.call(
        "GET", "b/{}/o", bucket, json_out=True, **{x: y for x, y in query.items() if y}
    )
    return [(x["name"], int(x["size"])) for x in page.get("items", ())], page.get("nextPageToken")


def _page_of_s3(
    system: Any, bucket: str, prefix: str, delimiter: str, most: int, token: str | None
) -> tuple[list[tuple[str, int]], str | None]:
    query = {"Prefix": prefix, "Delimiter": delimiter, "MaxKeys": most, "ContinuationToken": token}
    given = system.req_kw | {x: y for x, y in query.items() if y}
    page = system.call_s3("list_objects_v2", Bucket=bucket, **given)
    found = [(x["Key"], x["Size"]) for x in page.get("Contents", ())]
    return found, page.get("NextContinuationToken")


def _split(address: str) -> tuple[str, str, str]:
    scheme, _, rest = address.partition("://")
    bucket, _, key = rest.partition("/")
    return scheme, bucket, key


@contextlib.contextmanager
def _reached(verb: str, address: str) -> Iterator[Any]:
    scheme = _split(address)[0]
    try:
        import fsspec

        set_up_libraries()
        yield fsspec.filesystem("gcs" if scheme == "gs" else scheme)
    except (FileNotFoundError, FileExistsError):
        raise
    except Exception as error:  # Each library below fsspec has its own kinds.
        raise explained(f"Cannot {verb} {address}", scheme, error) from error
