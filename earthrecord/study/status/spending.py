"""What each run of a study has spent, whether or not it has ended."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from earthrecord.records import FaultRecord, Run, RunKey, StudyFolder, Tokens
from earthrecord.records.ledger import Ledger


@dataclass
class RunSpending:
    tokens: int = 0
    cost_usd: float | None = 0.0
    requests_without_usage: int = 0

    def add(self, tokens: Tokens, cost_usd: float | None, without_usage: int) -> None:
        self.tokens += sum(tokens)
        self.cost_usd = add_costs(self.cost_usd, cost_usd)
        self.requests_without_usage += without_usage


def add_costs(one: float | None, other: float | None) -> float | None:
    """Add two costs. If either is unknown so is the sum: a part must not pass for the whole."""
    return None if one is None or other is None else one + other


def spending_by_run(
    study: StudyFolder, records: Iterable[Run | FaultRecord]
) -> dict[RunKey, RunSpending]:
    """Count for each run what the ledger shows, or what its records show if that is more."""
    recorded = defaultdict[RunKey, RunSpending](RunSpending)
    for record in records:
        without_usage = record.replies_without_usage if isinstance(record, Run) else 0
        if any(record.tokens) or without_usage:
            recorded[record.key].add(record.tokens, record.cost_usd, without_usage)
    entered = defaultdict[RunKey, RunSpending](RunSpending)
    for request in Ledger(study).news():
        entered[request.key].add(request.tokens, request.cost_usd, int(not request.is_known))
    for key, spending in recorded.items():
        if key not in entered or spending.tokens > entered[key].tokens:
            entered[key] = spending
    return entered
