"""The methods table: how each model's runs were made, as far as their records say.

It may be published, so it holds no command, no folder of the user's and no text of a prompt.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import earthrecord
from earthrecord.agent.briefs import SETTING_TOOLS
from earthrecord.agent.models import BASELINE_MODELS
from earthrecord.agent.phrasing import hash_of
from earthrecord.analysis.results import Line
from earthrecord.records import Conditions, RunLimits
from earthrecord.records.protocol import (
    AGENT,
    AGENT_PROMPT,
    AGENT_SETTINGS,
    BUILT_IN_AGENT,
    DESCRIPTIONS,
    MODEL_OPTIONS,
    SYSTEM_PROMPT,
    Protocol,
    describe_agent,
)
from earthrecord.render.blocks import Table
from earthrecord.report.charts import is_synthetic
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.sandbox.choice import describe_conditions
from earthrecord.study.protocol import whose_phrasing
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.views.checksums import hash_file
from earthrecord.views.store import Store

NOT_RECORDED = "not recorded"

_HASH_DIGITS = 12
_MOST_MODELS_NAMED = 3
_OWN_COMMAND = re.compile(r"(command .*?)(, with files that have the hash \w+)?", re.DOTALL)
_FOLDERS_OF_A_PATH = re.compile(r"(?<![\w.:/-])~?(/[^/\"]+)+/(?=[^/\"])")


def methods_table(report: ScoredRuns) -> Table:
    """Tabulate the methods. Models for which an item is the same share its row."""
    models_by_item: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for model, items in methods(report).items():
        for item, value in items.items():
            models_by_item[item][value].append(model)
    rows = [
        (item if index == 0 else "", names, value)
        for item, models_by_value in models_by_item.items()
        for index, (names, value) in enumerate(_name_groups(report, models_by_value))
    ]
    note = (
        "Dates are those on which runs ended, in UTC. The dataset is the one against which the "
        "runs are scored. Faults are attempts that a provider or the set-up cut short, which are "
        "not scored."
    )
    if len(report.models) == 1:
        title = f"Methods: {report.name(report.models[0])}"
        pairs = [(item, value) for item, _, value in rows]
        return Table(("item", "value"), pairs, title, note, name="methods", wraps=True)
    return Table(("item", "models", "value"), rows, "Methods", note, name="methods", wraps=True)


def methods(report: ScoredRuns) -> dict[str, dict[str, str]]:
    """Describe each item of the methods in words, for each model."""
    runs_of = defaultdict(list)
    for run in report.runs():
        runs_of[run["model"]].append(run)
    store = Store(report.benchmark.folder)
    dataset, other_views = _dataset(store), _runs_on_other_views(report, store)
    if is_synthetic(report):
        dataset = f"synthetic data; {dataset}"
    described = {}
    for model in report.models:
        runs, protocol = runs_of[model], report.sources.protocols.get(model, {})
        endings = report.figures["endings"].get(model)
        # Runs from a file may share their model's name with those of a study folder.
        others = _note_on_missing(sum(not _is_record(run) for run in runs)) if protocol else ""
        items = {
            "Model asked for": _model_asked_for(protocol) + others,
            "Model served": _over_runs(runs, _model_served),
            "Effort asked for": _effort(protocol) + others,
            "Settings sent": _settings_sent(runs),
            "Agent": _agent(protocol) + others,
            "Prompts": _prompts(protocol) + others,
            "Limits": _over_runs(runs, _limits),
            "Sandbox": _sandbox(runs),
            "Dataset": dataset,
            "Runs": _runs_by_setting(runs),
            "Dates": _dates(runs),
            "Endings": _endings(endings),
            "Faults": _faults(endings),
            "Price": describe_prices(report, model),
            "Run with": _over_runs(runs, _software),
            "Scored with": f"earthrecord {earthrecord.__version__}",
        }
        if other_views[model]:
            items["Dataset"] += (
                f"; {pluralize(other_views[model], 'run')} saw other data than it has"
            )
        described[model] = {item: value or NOT_RECORDED for item, value in items.items()}
    return described


def describe_prices(report: ScoredRuns, model: str) -> str:
    """Say at which prices a model's runs are costed, and why any have no cost."""
    return "; ".join(map(str, report.prices.get(model, ())))


def _name_groups(report: ScoredRuns, groups: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Name the models that share each value. A long list of names comes last, as `the others`."""
    if len(groups) == 1:
        return [("all", value) for value in groups]
    names = {value: ", ".join(map(report.name, models)) for value, models in groups.items()}
    commonest = max(groups, key=lambda value: len(groups[value]))
    if len(groups[commonest]) > _MOST_MODELS_NAMED:
        del names[commonest]
        names[commonest] = "the others"
    return [(name, value) for value, name in names.items()]


def _is_record(run: Line) -> bool:
    """Say whether a run is a study's record. In another, a field of ours may mean anything."""
    return "protocol_sha256" in run


def _recorded(run: Line, field: str) -> Any:
    return run.get(field) if _is_record(run) else None


def _over_runs(runs: Iterable[Line], describe: Callable[[Line], str]) -> str:
    """Describe what the runs have in common or, if they differ, each kind with its count."""
    kinds = Counter(describe(run) or NOT_RECORDED for run in runs)
    if len(kinds) == 1:
        return next(iter(kinds))
    return "; ".join(f"{kind} ({pluralize(count, 'run')})" for kind, count in kinds.most_common())


def _without_folders(text: str) -> str:
    """Shorten each absolute path, such as that of a local model, to its last part."""
    return _FOLDERS_OF_A_PATH.sub(".../", text)


def _format_value(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _without_folders(text)


def _model_asked_for(protocol: Protocol) -> str:
    if "model" not in protocol:
        return ""
    provider, _, name = protocol["model"].partition("/")
    options = protocol.get(MODEL_OPTIONS) or {}
    parts = [f"{option} {_format_value(value)}" for option, value in options.items()]
    return ", ".join([f"{provider}/{_without_folders(name)}", *parts])


def _model_served(run: Line) -> str:
    return " and ".join(map(_format_value, _recorded(run, "served_models") or ()))


def _effort(protocol: Protocol) -> str:
    if "reasoning effort" not in protocol:
        return ""
    effort: str | None = protocol["reasoning effort"]
    if protocol.get(AGENT_SETTINGS):
        return f"{effort or 'not set'}; the agent's own settings hold"
    return effort or "not set"


def _settings_sent(runs: list[Line]) -> str:
    """List each setting with all the values that it had in the requests."""
    seen = [run["model_settings"] for run in runs if _recorded(run, "model_settings") is not None]
    if not seen:
        return ""
    parts = []
    for name in sorted({name for settings in seen for name in settings}):
        values = (value for settings in seen for value in settings.get(name, [None]))
        texts = {"not set" if value is None else _format_value(value) for value in values}
        # An agent may work out a value, such as max_tokens, anew for each request.
        listed = " or ".join(sorted(texts)) if len(texts) <= 3 else format_list(sorted(texts), 3)
        parts.append(f"{name} {listed}")
    text = "; ".join(parts) or "none, so the provider's defaults held"
    return text + _note_on_missing(len(runs) - len(seen))


def _note_on_missing(runs: int) -> str:
    return f"; {NOT_RECORDED} for {pluralize(runs, 'run')}" if runs else ""


def _agent(protocol: Protocol) -> str:
    if AGENT not in protocol:
        return ""
    if protocol.get("model") in BASELINE_MODELS:
        return "a scripted baseline, with no language model"
    if protocol[AGENT] == BUILT_IN_AGENT:
        return "earthrecord's built-in loop"
    if found := _OWN_COMMAND.fullmatch(protocol[AGENT]):  # a command line may hold a key
        sha256 = hashlib.sha256(found[1].encode(errors="replace")).hexdigest()
        return f"a command of one's own, with the hash {sha256[:_HASH_DIGITS]}{found[2] or ''}"
    return describe_agent(protocol)


def _prompts(protocol: Protocol) -> str:
    settings = [setting for setting in SETTING_TOOLS if SYSTEM_PROMPT.format(setting) in protocol]
    if not settings:
        return ""
    hashes = []
    for setting in settings:
        words = [protocol.get(field.format(setting)) for field in (SYSTEM_PROMPT, DESCRIPTIONS)]
        hashes.append(f"{_in_words(setting)} {hash_of(words)[:_HASH_DIGITS]}")
    if AGENT_PROMPT in protocol:
        hashes.append(f"the agent's template {hash_of(protocol[AGENT_PROMPT])[:_HASH_DIGITS]}")
    whose = whose_phrasing(protocol) or "the authors' own"
    return f"{whose} (hashes: {', '.join(hashes)})"


def _limits(run: Line) -> str:
    if not run.get("limits"):
        return ""
    wordings = {
        "working_time_s": "{:,} s of working time",
        "messages": "{:,} messages",
        "tool_timeout_s": "{:,} s for a tool call",
        "tokens": "{:,} tokens",
        "cost_usd": "${:g}",
        "compact_at_tokens": "compaction at {:,} tokens",
    }
    limits = dict(RunLimits.model_validate(run["limits"]))
    if not _is_record(run):
        del limits["tool_timeout_s"]  # an Inspect log does not state it
    return ", ".join(wordings[name].format(value) for name, value in limits.items() if value)


def _sandbox(runs: list[Line]) -> str:
    def describe(run: Line) -> str:
        if not run.get("sandbox"):
            return ""
        conditions = Conditions.model_validate(run["sandbox"])
        text = describe_conditions(conditions).removesuffix(".")
        is_pinned = conditions.isolated and conditions.environment.startswith("pinned:")
        return f"{text} ({conditions.environment})" if is_pinned else text

    # Only a program of the user's has a sandbox in the closed book.
    in_sandbox = [run for run in runs if run.get("sandbox") or run["setting"] != "closed_book"]
    return _over_runs(in_sandbox, describe) if in_sandbox else "not needed in the closed book"


def _dataset(store: Store) -> str:
    """Name the dataset by its commit if its files are as downloaded, and else by their hashes."""
    hashes = {
        name: hash_file(store.data_dir / name).sha256
        for name in ("questions.jsonl", "references.jsonl")
    }
    listed = ", ".join(f"{name} {sha256[:_HASH_DIGITS]}" for name, sha256 in hashes.items())
    pin = store.pin()
    if pin is None:
        return f"commit {NOT_RECORDED} (hashes: {listed})"
    text = f"{_without_folders(pin.source)}, commit {pin.commit}"
    if any(pin.metadata.get(name) != sha256 for name, sha256 in hashes.items()):
        text += f", changed since (hashes: {listed})"
    return text


def _runs_on_other_views(report: ScoredRuns, store: Store) -> Counter[str]:
    """Count each model's runs whose view was not the one that the data folder now holds."""
    held = {receipt.view: receipt.sha256 for receipt in store.receipts()}
    hashes = {(each.id, each.version): held.get(each.view) for each in report.benchmark.questions}
    counts = Counter[str]()
    for run in report.runs():
        then, now = run.get("view_sha256"), hashes.get((run["question"], run["version"]))
        if then and now and then != now:
            counts[run["model"]] += 1
    return counts


def _runs_by_setting(runs: list[Line]) -> str:
    kinds = Counter(
        run["setting"] if run["version"] == "original" else run["version"] for run in runs
    )
    listed = ", ".join(f"{count:,} {_in_words(kind)}" for kind, count in kinds.most_common())
    questions = pluralize(len({run["question"] for run in runs}), "question")
    return f"{len(runs):,} on {questions}: {listed}" if runs else "0"


def _dates(runs: list[Line]) -> str:
    days = sorted(run["finished_at"][:10] for run in runs if _recorded(run, "finished_at"))
    if not days:
        return ""
    span = days[0] if days[0] == days[-1] else f"{days[0]} to {days[-1]}"
    return span + _note_on_missing(len(runs) - len(days))


def _endings(found: Mapping[str, Any] | None) -> str:
    if found is None:
        return ""
    counts = found["endings"]
    listed = ", ".join(f"{count:,} {_in_words(ending)}" for ending, count in counts.items())
    return listed + _note_on_missing(found["runs"] - sum(counts.values()))


def _faults(found: Mapping[str, Any] | None) -> str:
    if found is None:
        return ""
    parts = [f"{found['faults']:,}" if found["faults"] else "none"]
    if found["called_off"]:
        parts.append(f"{pluralize(found['called_off'], 'attempt')} called off")
    if found["repeated_runs"]:
        parts.append(f"{pluralize(found['repeated_runs'], 'run')} scored on a later attempt")
    if found["redone_runs"]:
        parts.append(f"{pluralize(found['redone_runs'], 'run')} redone")
    return "; ".join(parts)


def _software(run: Line) -> str:
    versions = _recorded(run, "harness") or {}
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _in_words(name: str) -> str:
    return name.replace("_", " ")
