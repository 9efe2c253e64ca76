"""What `doctor` prints."""

from collections.abc import Iterable, Iterator

from earthrecord.doctor import Diagnosis, Finding
from earthrecord.render.blocks import Block, Table


def diagnosis_summary(diagnosis: Diagnosis) -> Iterator[Block]:
    if tried := list(diagnosis.claims.values()):
        rows = [(claim, *("yes" if each[claim] else "no" for each in tried)) for claim in tried[0]]
        yield Table(("Tried for real", *diagnosis.claims), rows)
    yield finding_list(diagnosis.findings)
    if diagnosis.usable:
        yield f"`earthrecord run` will use {diagnosis.usable[0]}."


def finding_list(findings: Iterable[Finding]) -> str:
    return "\n".join(f"{topic}: {state}\n  {text}" for topic, state, text in findings)
