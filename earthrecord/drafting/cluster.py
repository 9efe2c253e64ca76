"""Drafting sites on the workers of a Dask cluster, which see the same files as this machine."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from distributed import as_completed

import earthrecord
from earthrecord.drafting.site_job import SiteDraft, SiteJob
from earthrecord.engine.cluster.connecting import connect
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress


def draft_on_cluster(
    jobs: Sequence[SiteJob], cluster: Any, progress: Progress
) -> Iterator[SiteDraft]:
    """Yield the sites' drafts as they are finished. Each worker saves its own."""
    with ExitStack() as stack:
        client = stack.enter_context(connect(cluster, progress))
        if not client.nthreads():
            progress.note("Waiting for the first worker.")
        futures = [client.submit(_run, job, earthrecord.__version__, pure=False) for job in jobs]
        stack.callback(client.cancel, futures)
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _run(job: SiteJob, version: str) -> SiteDraft:
    if version != earthrecord.__version__:
        raise PrerequisiteError(
            f"A worker has earthrecord {earthrecord.__version__}, and this machine has {version}. "
            "Install the same on both."
        )
    if not job.saved_in.is_dir():
        raise PrerequisiteError(
            f"A worker does not see {job.saved_in}. Draft on a disk that all machines share, "
            "under the same paths."
        )
    return job.run(Progress(quiet=True))
