"""Writing a task folder, whole or not at all."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template

from earthrecord.authoring.harbor.layout import task_config, write_task
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.sandbox.image import image_tag
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath, open_to_all, whole_folder
from earthrecord.support.temp_folders import temp_folder
from earthrecord.verifier.making import layouts, synthetic
from earthrecord.verifier.making.encoders import Encoder
from earthrecord.verifier.making.folders import SAMPLES_FILE, plain_folders, with_table
from earthrecord.verifier.making.labels import check_labels
from earthrecord.verifier.making.open_canopy import open_canopy
from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.placing import SampleWriter, split_folder
from earthrecord.verifier.making.record import withheld_scenes
from earthrecord.verifier.making.samples import SPLITS, Dataset, check_present
from earthrecord.verifier.making.splits import check_filled, split_samples
from earthrecord.verifier.metrics import Rules, rules_of
from earthrecord.verifier.task import (
    AGENT_DATA_FOLDER,
    ENTRY_FILE,
    FORMAT_VERSION,
    RULES_FILE,
    TESTS_FOLDER,
    Task,
    TaskInfo,
)

_PUBLISHED = {
    "openearthmap": layouts.open_earth_map,
    "bright": layouts.bright,
    "hrsid": layouts.hrsid,
    "pastis": layouts.pastis,
    "open-canopy": open_canopy,
    "lrs-gro": layouts.lrs_gro,
}
LAYOUTS = (*_PUBLISHED, "folders", "record", "sample")

_HERE = Path(__file__).parent
_STARTERS = {
    "classes": "pixels",
    "heights": "pixels",
    "instances": "instances",
    "answers": "answers",
    "values": "scenes",
}
_TEST_SCRIPT = """#!/bin/sh
# Scores /work/pipeline on the test split, in a sandbox of its own.
exec earthrecord verifier grade "$(dirname "$0")" "${1:-/work/pipeline}" --split test \\
    --json "${2:-/logs/verifier/reward.json}"
"""
_SOLVE_SCRIPT = "#!/bin/sh\nmkdir -p /work/pipeline && cp -R /data/starter/. /work/pipeline\n"


def make_task(
    layout: str,
    source: StrPath | None,
    to: StrPath,
    options: MakeOptions | None = None,
    progress: Progress | None = None,
) -> Task:
    """Make a task of the dataset in `source`. The layout `sample` needs none."""
    options, progress, folder = options or MakeOptions(), progress or Progress(), Path(to)
    if layout not in LAYOUTS:
        raise unknown_name_error("layout", layout, LAYOUTS)
    needs_source = layout != "sample"
    if needs_source != (source is not None):
        raise InputError(
            "Name the dataset's folder, unless the layout is `sample`, which has none."
        )
    if source and not Path(source).is_dir():
        raise InputError(f"{source} is not a folder. Name the dataset's folder.")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Remove it, or name another with --to.")
    rules = _choose_rules(layout, options)
    if layout != "record" and (options.collection or options.bands or options.satellite):
        raise InputError("--collection, --bands and --satellite are for the layout `record`.")
    encoder = Encoder(options, progress) if options.encoder else None
    with temp_folder() as scratch, whole_folder(folder) as draft:
        if source is None:
            synthetic.write_synthetic(scratch)
            options = replace(options, few=options.few or synthetic.LABELLED)
        if layout == "record":
            dataset = withheld_scenes(Path(source or scratch), options, scratch)
        else:
            dataset = _read_dataset(layout, Path(source or scratch), rules, options)
        splits = split_samples(dataset, options, encoder)
        writer, agent_data = SampleWriter(draft), draft / AGENT_DATA_FOLDER
        samples = writer.place_samples(
            splits.samples, progress, drop_duplicates=options.drop_duplicates
        )
        check_filled(samples)
        for name, path in {**dataset.extras, **_extra_files(options.extra, source)}.items():
            writer.place(path, agent_data / "extra" / name)
        if encoder:
            encoder.place(writer, agent_data)
        counts = Counter(sample.split for sample in samples)
        facts = TaskInfo(
            format=FORMAT_VERSION,
            name=folder.resolve().name,
            samples={split: counts[split] for split in reversed(SPLITS)},
            data_sha256=writer.sha256,
            synthetic=source is None,
            max_calls=options.max_calls,
            layout=layout,
            seed=options.seed,
            few=options.few,
            encoder=encoder.name if encoder else None,
            drawn_splits=splits.drawn,
            notes=[*dataset.notes, *splits.notes],
        )
        rules = check_labels(rules.model_copy(update={"units": dataset.units}), draft)
        (split_folder(draft, "pool") / "inputs").mkdir(parents=True, exist_ok=True)
        write_task(draft, _config(facts, options), _texts(draft, dataset, rules, facts))
        _write_starter(agent_data, rules, encoder)
        open_to_all(draft)
        Task.load(draft)  # so that an invalid task never takes the folder's name
    return Task.load(folder)


def _choose_rules(layout: str, options: MakeOptions) -> Rules:
    if layout == "record" and options.samples:
        raise InputError("A record is split by time, so it takes no --samples.")
    if layout in (*_PUBLISHED, "record"):
        if options.metric or options.ignore is not None:
            raise InputError(
                f"{layout} has its own metric. --metric and --ignore are for `folders`."
            )
        return rules_of(layout)
    rules = rules_of(options.metric or "miou", options.ignore)
    if rules.kind == "answers":
        raise InputError("Questions need the layout lrs-gro.")
    if rules.kind == "values":
        raise InputError("That metric needs the layout record.")
    return rules


def _read_dataset(layout: str, source: Path, rules: Rules, options: MakeOptions) -> Dataset:
    dataset = _PUBLISHED[layout](source) if layout in _PUBLISHED else plain_folders(source, rules)
    check_present(dataset)
    table = Path(options.samples or source / SAMPLES_FILE)
    if options.samples or table.is_file():
        return replace(dataset, samples=with_table(dataset.samples, table))
    return dataset


def _extra_files(extra: StrPath | None, source: StrPath | None) -> dict[str, Path]:
    """List the files of `--extra`, by their paths inside that folder."""
    if extra is None:
        return {}
    folder = Path(extra).resolve()
    if not folder.is_dir() or (source and Path(source).resolve().is_relative_to(folder)):
        raise InputError(f"--extra {extra} must be a folder that does not hold the dataset.")
    return {
        str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if path.is_file()
    }


def _texts(task: Path, dataset: Dataset, rules: Rules, facts: TaskInfo) -> dict[str, str]:
    """Make the instruction, the metric's rules, and the files that Harbor expects."""
    template = Template(
        (_HERE / "instruction.md").read_text("utf-8"), undefined=StrictUndefined, trim_blocks=True
    )
    has_extra = (task / AGENT_DATA_FOLDER / "extra").exists()
    return {
        "instruction.md": template.render(
            dataset=dataset, rules=rules, facts=facts, has_extra=has_extra
        ),
        f"{AGENT_DATA_FOLDER}/task.json": json.dumps(
            {"metric": rules.figure, "classes": rules.classes}
        ),
        "environment/Dockerfile": f"FROM {image_tag()}\nCOPY data /data\n",
        f"{TESTS_FOLDER}/{RULES_FILE}": rules.model_dump_json(indent=1),
        f"{TESTS_FOLDER}/test.sh": _TEST_SCRIPT,
        "solution/solve.sh": _SOLVE_SCRIPT,
    }


def _config(facts: TaskInfo, options: MakeOptions) -> dict[str, Any]:
    """Make the content of task.toml."""
    metadata = facts.model_dump(exclude_none=True)
    return task_config(
        facts.name, metadata, "/work/pipeline", options.budget_s, options.pipeline_timeout_s
    )


def _write_starter(agent_data: Path, rules: Rules, encoder: Encoder | None) -> None:
    """Write the starter pipeline that suits the metric, and fit it to the training split."""
    name = _STARTERS[rules.kind]
    if encoder and name == "pixels":
        encoder.fit_starter(agent_data)
        return
    (agent_data / "starter").mkdir()
    program = shutil.copyfile(
        _HERE.parent / "starter" / f"{name}.py", agent_data / "starter" / ENTRY_FILE
    )
    if name == "scenes":  # it learns nothing
        return
    fitted = subprocess.run(
        [sys.executable, program, "--fit", agent_data], capture_output=True, text=True
    )
    if fitted.returncode:
        cause = fitted.stderr.strip().rpartition("\n")[2]
        raise InputError(
            "The starter cannot learn from the training samples. Check that all images have the "
            f"same bands, and their labels' size. It said: {cause}"
        )
