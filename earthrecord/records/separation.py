"""Reading studies so that runs under conflicting protocols never share a model's name."""

from collections import defaultdict
from typing import Any

from earthrecord.records.folder import StudyFolder
from earthrecord.records.protocol import Protocol, conflicts, protocol_by_hash, read_protocol
from earthrecord.records.run import Run, RunKey
from earthrecord.support.formatting import format_list

_UNKNOWN = "unknown protocol"


class Separation:
    """A model's first protocol keeps the model's name. One that conflicts gets another."""

    def __init__(self) -> None:
        self.protocols: dict[str, dict[str, Any]] = {}
        """By the names that were given."""
        self.notes: list[str] = []
        self._names = defaultdict[str, list[str]](list)

    def read(self, study: StudyFolder) -> dict[RunKey, Run]:
        """Read a study's runs, by their stored keys, each with the name that it is to go by."""
        groups = defaultdict[str, dict[str | None, list[Run]]](lambda: defaultdict(list))
        for run in study.runs():
            groups[run.model][run.protocol_sha256].append(run)
        found: dict[RunKey, Run] = {}
        for model, by_hash in groups.items():
            stated = read_protocol(study, model)
            protocols = {sha256: _protocol_of(study, sha256, stated) for sha256 in by_hash}
            # Those that agree with the folder's own protocol come first, and so keep the name.
            foreign = {each for each in by_hash if conflicts(stated, protocols[each])}
            for sha256 in sorted(by_hash, key=lambda each: each in foreign):
                label = str(study.path)
                if sha256 in foreign or f"{model} ({label})" in self.protocols:
                    label += f", protocol {(sha256 or 'unknown')[:8]}"
                name = self._name(model, protocols[sha256], label)
                for run in by_hash[sha256]:
                    found[run.key] = run.model_copy(update={"model": name})
        return found

    def _name(self, model: str, protocol: Protocol, label: str) -> str:
        """Find the name of the model under an agreeing protocol, or make one with `label`."""
        names = self._names[model]
        name = next((n for n in names if not _differences(self.protocols[n], protocol)), None)
        if name is None:
            name = f"{model} ({label})" if names else model
            if names:
                differences = format_list(_differences(self.protocols[model], protocol))
                self.notes.append(
                    f"{name} is kept apart from {model}: they differ in {differences}."
                )
            names.append(name)
        self.protocols[name] = {**self.protocols.get(name, {}), **protocol}
        return name


def _protocol_of(study: StudyFolder, sha256: str | None, stated: Protocol) -> Protocol:
    if sha256 is None:  # a record of the first release
        return stated
    return protocol_by_hash(study, sha256) or {_UNKNOWN: sha256}


def _differences(known: Protocol, protocol: Protocol) -> list[str]:
    if known.get(_UNKNOWN) != protocol.get(_UNKNOWN):
        return ["a protocol whose file is missing"]
    return conflicts(known, protocol)
