"""What `download` and `verify` say at the end."""

from collections.abc import Iterator

from earthrecord.download import DownloadResult
from earthrecord.download.upkeep import Verification
from earthrecord.errors import some_of
from earthrecord.report.blocks import Block
from earthrecord.units import counted


def download_summary(result: DownloadResult, *, verified: bool) -> Iterator[Block]:
    plan = result.plan
    if not plan.to_do:
        yield str(plan)
        return
    if result.failed:
        yield "\n".join(f"{view} failed: {cause}" for view, cause in sorted(result.failed.items()))
    done = "Verified" if verified else "Unpacked, without hashing,"
    done += f" {len(result.installed):,} of {counted(len(plan.to_do), 'view')}."
    yield done + " The same command tries the others again." * bool(result.failed)


def verification_summary(result: Verification) -> Iterator[Block]:
    lines = [
        f"{kind}: {view}/{path}"
        for view, differences in result.damaged.items()
        for kind, paths in vars(differences).items()
        for path in paths
    ]
    for why in dict.fromkeys(result.unchecked.values()):
        views = [view for view, cause in result.unchecked.items() if cause == why]
        lines.append(f"Not checked ({why}): {some_of(views, 100)}")
    if lines:
        yield "\n".join(lines)
    total = len(result.intact) + len(result.damaged) + len(result.unchecked)
    remedy = " `earthrecord download` repairs or adopts a dataset's views." * (not result.passed)
    yield f"Intact: {len(result.intact):,} of {counted(total, 'view')}.{remedy}"
