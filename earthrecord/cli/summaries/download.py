"""What `download` and `verify` say at the end."""

from collections.abc import Iterator

from earthrecord.download import DownloadResult
from earthrecord.download.verify import Verification
from earthrecord.render.blocks import Block
from earthrecord.support.formatting import format_list, pluralize


def download_summary(result: DownloadResult, *, verified: bool) -> Iterator[Block]:
    plan = result.plan
    tried = {*plan.to_do, *result.failed}
    if not tried:
        yield str(plan)
        return
    yield from _failures(result)
    done = "Verified" if verified else "Unpacked, without hashing,"
    done += f" {len(result.installed):,} of {pluralize(len(tried), 'view')}."
    if result.failed:
        done += " The same command tries the others again."
    yield done


def dry_run_summary(result: DownloadResult) -> Iterator[Block]:
    if result.plan.to_do or not result.failed:
        yield str(result.plan)
    yield from _failures(result)


def _failures(result: DownloadResult) -> Iterator[Block]:
    if result.failed:
        yield "\n".join(f"{view} failed: {cause}" for view, cause in sorted(result.failed.items()))


def verification_summary(result: Verification) -> Iterator[Block]:
    lines = [
        f"{kind}: {view}/{path}"
        for view, differences in result.damaged.items()
        for kind, paths in vars(differences).items()
        for path in paths
    ]
    for why in dict.fromkeys(result.unchecked.values()):
        views = [view for view, cause in result.unchecked.items() if cause == why]
        lines.append(f"Not checked ({why}): {format_list(views, 100)}")
    if lines:
        yield "\n".join(lines)
    total = len(result.intact) + len(result.damaged) + len(result.unchecked)
    summary = f"Intact: {len(result.intact):,} of {pluralize(total, 'view')}."
    if not result.passed:
        summary += " `earthrecord download` repairs or adopts a dataset's views."
    yield summary
