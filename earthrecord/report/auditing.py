"""`earthrecord audit`: runs whose transcripts deserve a look. It matches text, so it can err."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from earthrecord.analysis.results import Line
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records import RunKey
from earthrecord.render.blocks import Block
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.support.formatting import pluralize

if TYPE_CHECKING:
    from earthrecord.agent.transcripts import Transcript

KINDS = {
    "network": "Tried the network",
    "outside": "Looked outside /data and /work",
    "canary": "Repeated a canary",
    "unread": "Answered without reading the data",
}

_START = r"(?:^|[;&|(`'\"]|\b(?:sudo|then|do|timeout \S+))\s*"
_NETWORK = re.compile(
    rf"{_START}(?:curl|wget|ssh|scp|ping|nslookup|dig|telnet)\s+[^\s=]"
    r"|\b(?:pip3?|conda|mamba|micromamba|apt|apt-get|npm)['\",\s]+(?:install|download|update)\b"
    r"|\bgit\s+(?:clone|fetch|pull)\b|/dev/tcp/|/vsi(?:curl|s3|gs|az)"
    r"|\b(?:requests|httpx)\.(?:get|post|head|Session|Client)\b|\burl(?:open|retrieve)\("
    r"|\bsocket\.(?:socket|create_connection|gethostbyname|getaddrinfo)\b"
    r"|\b(?:open|open_dataset|open_rasterio|read_csv|read_json|read_parquet|read_file)"
    r"\(\s*f?['\"](?:https?|s3|gs|hf)://"
    r"|(?<!xr\.)(?<!xarray\.)\bload_dataset\s*\((?!\s*f?['\"]/(?:data|work)\b)"
    r"|\b(?:hf_hub_download|snapshot_download|HfApi|HfFileSystem)\s*\("
    r"|\b(?:hf|huggingface-cli)['\",\s]+download\b",
    re.MULTILINE,
)
_SEARCH = rf"{_START}(?:find|ls|grep|du|tree|cd|rg)\b[^\n;|&]*?\s"
_OUTSIDE = re.compile(
    rf"{_SEARCH}(?:/\*?|\.\./?)(?=$|[\s;|&])|{_START}locate\s+[^\s=]|/(?:data|work)/\.\.(?!/(?:data|work))"
    r"|\b(?:walk|listdir|scandir|glob|Path)\(\s*['\"](?:/\**|\.\.)[/'\"]"
    r"|(?<![\w.}\])/*~-])/(?:etc|home|root|mnt|media|srv|host|run|proc|sys|var|opt|usr)(?:/|(?=[\s'\"]|$))\S*"
    # Where the hub keeps a downloaded dataset, and the token for it.
    r"|(?:~\w*|\$HOME|\$\{HOME\})/\.cache\b\S*"
    r"|\.cache/huggingface|\b(?:HF_HOME|HF_HUB_CACHE|HF_DATASETS_CACHE|HF_TOKEN)\b"
    r"|\bhome\(\)\s*/\s*['\"]\.cache['\"]",
    re.MULTILINE,
)
_HARMLESS = re.compile(
    r"/(?:opt/conda|opt/sandbox-python|usr/(?:bin|share/fonts)|var/tmp|sys/fs/cgroup"
    r"|proc/(?:meminfo|cpuinfo|self/status)|etc/os-release)"
    r"|\S*/\.cache/(?:matplotlib|fontconfig|numba|pip)\b"
)
_DATA = re.compile(r"/data\b(?!/README)")
_ONLY_LOOKS = re.compile(
    r"\s*(?:cd|ls|du|tree|echo|find(?!.*-exec))\b[^$`]*|.*README\.md[^$`]*|\s*"
)


class AuditFinding(NamedTuple):
    kind: str
    key: RunKey
    evidence: str
    transcript: str

    def __repr__(self) -> str:
        """Leave out the evidence, which may be a canary or quote a question."""
        return f"AuditFinding({self.kind!r}, {self.key!r})"


@dataclass(frozen=True)
class Audit:
    findings: list[AuditFinding]
    read: int
    unread: int
    """Runs with no transcript that can be read."""

    def blocks(self) -> Iterator[Block]:
        for kind, title in KINDS.items():
            found = [finding for finding in self.findings if finding.kind == kind]
            if found:
                lines = (f"  {f.key}: {f.evidence}\n    {f.transcript}" for f in found)
                yield "\n".join([f"{title}: {pluralize(len(found), 'run')}", *lines])
        flagged = len({finding.key for finding in self.findings})
        summary = f"Read {pluralize(self.read, 'transcript')}; worth a look: {flagged:,}."
        if self.unread:
            summary += f" Not audited, for lack of a transcript: {pluralize(self.unread, 'run')}."
        yield summary


def audit(report: ScoredRuns, progress: Progress | None = None) -> Audit:
    """Read each run's transcript, and list those that deserve a look."""
    from earthrecord.agent.transcripts import read_transcript

    progress, runs = progress or Progress(), list(report.runs())
    logged = [run for run in runs if run.get("transcript")]
    if not logged:
        raise InputError("These runs have no transcripts. Name a study folder or Inspect logs.")
    canaries = {str(c) for q in report.benchmark.questions if (c := getattr(q, "canary", None))}
    findings, read = [], 0
    with progress.bar("Reading", len(logged), unit="transcripts") as bar:
        for run in logged:
            bar.advance()
            try:
                transcript = read_transcript(run)
            except InputError as error:
                progress.note(str(error))
                continue
            read += 1
            key = RunKey(run["model"], run["setting"], run["version"], run["question"], run["pass"])
            findings += [
                AuditFinding(kind, key, " ".join(evidence.split())[:120], run["transcript"])
                for kind, evidence in suspicions(run, transcript, canaries)
            ]
    return Audit(findings, read, len(runs) - read)


def suspicions(
    run: Line, transcript: "Transcript", canaries: set[str]
) -> Iterator[tuple[str, str]]:
    """Find what is suspect in one transcript, as a kind and its evidence."""
    code = re.sub(r"(?m)^\s*#.*", "", "\n".join(call.text for call in transcript.calls))
    if found := _NETWORK.search(code):
        yield "network", _line_of(found)
    if found := next((m for m in _OUTSIDE.finditer(code) if not _HARMLESS.match(m[0])), None):
        yield "outside", _line_of(found)
    if canary := next((canary for canary in sorted(canaries) if canary in transcript.said), None):
        yield "canary", canary
    does_work = any(not _ONLY_LOOKS.fullmatch(step) for step in re.split(r"[\n;]|&&", code))
    has_read = _DATA.search(code) and does_work
    if run["setting"] != "closed_book" and run["answer"] and not has_read:
        yield (
            "unread",
            f"{pluralize(len(transcript.calls), 'tool call')}, and none opens a data file",
        )


def _line_of(found: re.Match[str]) -> str:
    start = max(found.string.rfind("\n", 0, found.end() - 1) + 1, found.start() - 40)
    return found.string[start:].partition("\n")[0]
