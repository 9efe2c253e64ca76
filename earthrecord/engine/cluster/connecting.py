"""Reaching a Dask scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress


@contextmanager
def connect(cluster: object, progress: Progress) -> Iterator[Client]:
    """Give a client for a scheduler's address. A user's own is passed on, and left open."""
    if isinstance(cluster, Client):
        yield cluster
        return
    progress.note(f"Connecting to the Dask scheduler at {cluster}.")
    try:
        client = Client(cluster, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PrerequisiteError(f"No Dask scheduler answers at {cluster} ({error}).") from None
    except TypeError as error:  # Dask's answer to tls:// with no keys
        raise PrerequisiteError(
            f"Dask cannot connect to {cluster} ({error}). For TLS, name "
            "the CA file and a client's keys under distributed.comm.tls in Dask's settings."
        ) from None
    with client:
        yield client
