"""`earthrecord audit`: runs whose transcripts deserve a look. It matches text, so it can err."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from earthrecord.analysis.results import Line
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records import RunKey
from earthrecord.render.blocks import MISSING, Block, Table
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.support.formatting import pluralize

if TYPE_CHECKING:
    from earthrecord.agent.conversation import Call
    from earthrecord.agent.transcripts import Transcript

KINDS = {
    "network": "Tried the network",
    "outside": "Looked outside /data and /work",
    "canary": "Repeated a canary",
    "unread": "Answered without reading the data",
}
_COLUMNS = {"network": "network", "outside": "outside", "canary": "canary", "unread": "no data"}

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
_WRITES_ANSWER = re.compile(
    r"\bcat\b(?=[^\n]*>\s*\S*answer\.json)[^\n]*<<\s*['\"]?(\w+).*?^\1$", re.DOTALL | re.MULTILINE
)
_CODE_BLOCK = re.compile(r"```[^\n]*\n(.*?)```", re.DOTALL)

# What the named agents call things.
_COMMAND_ARGUMENTS = ("command", "cmd")
_TOOLS_THAT_OPEN_NO_FILE = {
    *("Glob", "TodoWrite", "TaskCreate", "TaskUpdate"),  # Claude Code
    "update_plan",  # Codex
    *("glob", "list_directory", "write_todos", "update_topic"),  # Gemini CLI
}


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
    runs_by_model: Mapping[str, int]
    read_by_model: Mapping[str, int]

    @property
    def read(self) -> int:
        return sum(self.read_by_model.values())

    @property
    def unread(self) -> int:
        """Runs with no transcript that can be read."""
        return sum(self.runs_by_model.values()) - self.read

    def blocks(self) -> Iterator[Block]:
        yield Table(
            ("model", "runs", "audited", "flagged", *_COLUMNS.values()),
            [self._row(model) for model in self.runs_by_model],
            "Runs worth a look, by model",
        )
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

    def _row(self, model: str) -> list[str]:
        read = self.read_by_model.get(model, 0)
        found = [finding for finding in self.findings if finding.key.model == model]
        kinds = Counter(finding.kind for finding in found)
        counts = [len({finding.key for finding in found}), *(kinds[kind] for kind in _COLUMNS)]
        # Where nothing was read, a zero would pass for a clean result.
        cells = [f"{count:,}" if read else MISSING for count in counts]
        return [model, f"{self.runs_by_model[model]:,}", f"{read:,}", *cells]


def audit(report: ScoredRuns, progress: Progress | None = None) -> Audit:
    """Read each run's transcript, and list those that deserve a look."""
    from earthrecord.agent.transcripts import read_transcript

    progress, runs = progress or Progress(), list(report.runs())
    logged = [run for run in runs if run.get("transcript")]
    if not logged:
        raise InputError("These runs have no transcripts. Name a study folder or Inspect logs.")
    canaries = {str(c) for q in report.benchmark.questions if (c := getattr(q, "canary", None))}
    findings, read = [], Counter[str]()
    with progress.bar("Reading", len(logged), unit="transcripts") as bar:
        for run in logged:
            bar.advance()
            try:
                transcript = read_transcript(run)
            except InputError as error:
                progress.note(str(error))
                continue
            read[run["model"]] += 1
            key = RunKey(run["model"], run["setting"], run["version"], run["question"], run["pass"])
            findings += [
                AuditFinding(kind, key, " ".join(evidence.split())[:120], run["transcript"])
                for kind, evidence in suspicions(run, transcript, canaries)
            ]
    return Audit(findings, Counter(run["model"] for run in runs), read)


def suspicions(
    run: Line, transcript: "Transcript", canaries: set[str]
) -> Iterator[tuple[str, str]]:
    """Find what is suspect in one transcript, as a kind and its evidence."""
    texts = [call.text for call in transcript.calls]
    commands = list(map(_work_in, transcript.calls))
    if not texts and run.get("tool_calls") is None:
        # A program that offers no tools may take its commands from the model's words.
        texts = commands = _CODE_BLOCK.findall(transcript.said)
    code = _without_comments(texts)
    if found := _NETWORK.search(code):
        yield "network", _line_of(found)
    if found := next((m for m in _OUTSIDE.finditer(code) if not _HARMLESS.match(m[0])), None):
        yield "outside", _line_of(found)
    if canary := next((canary for canary in sorted(canaries) if canary in transcript.said), None):
        yield "canary", canary
    steps = re.split(r"[\n;]|&&", _without_comments(commands))
    does_work = any(not _ONLY_LOOKS.fullmatch(step) for step in steps)
    has_read = _DATA.search(code) and does_work
    if run["setting"] != "closed_book" and run["answer"] and not has_read:
        yield (
            "unread",
            f"{pluralize(len(transcript.calls), 'tool call')}, and none opens a data file",
        )


def _work_in(call: "Call") -> str:
    """Take the part of a call that may read data, without descriptions, plans and the answer."""
    path = str(call.arguments.get("file_path", ""))
    if call.tool in _TOOLS_THAT_OPEN_NO_FILE or path.endswith(("answer.json", "README.md")):
        return ""
    commands = (call.arguments.get(name) for name in _COMMAND_ARGUMENTS)
    command = next((each for each in commands if isinstance(each, str)), call.text)
    return _WRITES_ANSWER.sub("", command)


def _without_comments(texts: list[str]) -> str:
    return re.sub(r"(?m)^\s*#.*", "", "\n".join(texts))


def _line_of(found: re.Match[str]) -> str:
    start = max(found.string.rfind("\n", 0, found.end() - 1) + 1, found.start() - 40)
    return found.string[start:].partition("\n")[0]
