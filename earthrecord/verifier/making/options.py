"""The options of making a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from earthrecord.support.files import StrPath


@dataclass(frozen=True, kw_only=True)
class MakeOptions:
    """How a dataset becomes a task: its splits, its metric and the agent's limits."""

    seed: int = 0
    few: int | None = None
    """Keep the labels of only this many training samples. The others join the pool."""
    select: str | None = None
    """How to choose those few: `stratum`, `spread` or `k-center`. None is the benchmark's way."""
    features: StrPath | None = None
    """For k-center: a table of ids and numbers, or a .npz with `ids` and `features`."""
    samples: StrPath | None = None
    """A table of `id` and any of `split`, `stratum`, `group`, `lon` and `lat`."""
    metric: str | None = None
    """For plain folders. None is `miou`."""
    ignore: Sequence[int] | None = None
    """For `miou`, the true values to drop in place of 255."""
    drop_duplicates: bool = False
    """If a sample is in two splits, keep its held-out copy instead of refusing the dataset."""
    extra: StrPath | None = None
    """A folder for the agent, such as pretrained encoders."""
    budget_s: int = 12 * 3600
    pipeline_timeout_s: int = 3600
    max_calls: int | None = None
