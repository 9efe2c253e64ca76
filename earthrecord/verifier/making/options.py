"""The options of making a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from earthrecord.engine.options import SandboxOptions
from earthrecord.support.files import StrPath


@dataclass(frozen=True, kw_only=True)
class MakeOptions(SandboxOptions):
    """How a dataset becomes a task: its splits, its metric and the agent's limits.

    A sandbox is needed only to run an encoder.
    """

    seed: int = 0
    few: int | None = None
    """Keep the labels of only this many training samples. The others join the pool."""
    drop_pool: bool = False
    """Give the agent no samples without labels."""
    select: str | None = None
    """How to choose those few: `stratum`, `spread` or `k-center`. None is the benchmark's way."""
    features: StrPath | None = None
    """For k-center: a table of ids and numbers, or a .npz with `ids` and `features`.

    Without it, k-center takes those of the encoder.
    """
    samples: StrPath | None = None
    """A table of `id` and any of `split`, `stratum`, `group`, `lon` and `lat`."""
    metric: str | None = None
    """For plain folders. None is `miou`."""
    ignore: Sequence[int] | None = None
    """For `miou`, the true values to drop in place of 255."""
    drop_duplicates: bool = False
    """If a sample is in two splits, keep its held-out copy instead of refusing the dataset."""
    extra: StrPath | None = None
    """A folder of further files for the agent."""
    encoder: StrPath | None = None
    """One of timm's models on the hub, or a folder with its files."""
    starter_steps: int = 300
    """For how many steps the starter fine-tunes that encoder."""
    collection: str | None = None
    """For a record, as in `open_view`."""
    bands: Sequence[str] | None = None
    """For a record. None is all that have the commonest unit."""
    satellite: str | None = None
    """For a record: withhold this satellite's scenes, and give only those of the others."""
    side_px: int = 256
    """For a record: of a larger site, only the middle is used."""
    budget_s: int = 12 * 3600
    pipeline_timeout_s: int = 3600
    max_calls: int | None = None
