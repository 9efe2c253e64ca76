"""The paid work in tests/released/paid-work.tar.gz, and the commands that did it.

To make such an archive of a release: PYTHONPATH=RELEASE:tests python -m support.stored_work FILE
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import earthrecord
from support.benchmarks import question, reference, write_benchmark, write_lines
from support.command import COMMAND
from support.model_server import MODEL, ModelServer, Reply, call, submit

JUDGE = "openai-api/scripted/judge"
COMMANDS = [
    shlex.split(line)
    for line in (
        "run --config models.yaml --model Tuned --full --sandbox none",
        f"run --model {MODEL} --name planned --agent examples/planner.py:planner --sandbox none",
        f"run --model {MODEL} --name prompted --system-prompt examples/prompt.txt --sandbox none",
        f"label failures --judge {JUDGE}",
        f"label sensors --judge {JUDGE}",
        "report --json json/report.json",
        "compare planned prompted --json json/compare.json",
        "audit --json json/audit.json",
        "export --to json/runs.jsonl",
        "score json/runs.jsonl --json json/score.json",
        "suite score rsfaith prose.jsonl --data-dir rsfaith --config models.yaml --judge Tuned"
        " --json json/rsfaith.json",
        f"suite run bigearthnet-txt --data-dir bigearthnet-txt --model {MODEL} --judge {JUDGE}"
        " --json json/bigearthnet-txt.json",
        f"suite score univearth univearth/predictions.jsonl --data-dir univearth --judge {JUDGE}"
        " --json json/univearth.json",
        f"suite score eo-gym eo-gym/predictions.jsonl --data-dir eo-gym --judge {JUDGE}"
        " --json json/eo-gym.json",
        "verifier report task --json json/lineage.json",
        "verifier grade task task/environment/data/starter --sandbox none --json json/grade.json",
    )
]
MODELS = {
    "name": "Tuned",
    "model": "openai-api/scripted/tuned",
    "price": {"input": 2, "output": 10},
    "model_args": {"default_headers": {"X-Team": "forests"}},
    "generate": {
        "temperature": 0.5,
        "extra_headers": {"X-Beta": "long-context"},
        "extra_body": {"top_k": 5, "gateway": {"api_key": "not-a-real-key"}},
    },
}


def script(request):
    """A judge gives any valid verdict. A player reads the count, and is wrong on q-2."""
    if not request.body.get("tools"):
        return Reply("yes")
    form = request.tools["submit"]["parameters"]
    if "count" not in form["properties"]:
        return call("submit", **value_for(form))
    if "bash" not in request.tools:
        return submit(request, count=1)
    if not request.results:
        folder = request.system.partition("data are under ")[2].partition(",")[0] or "/data"
        return call("bash", command=f"cat {folder}/count.txt")
    return submit(request, count=9 if "9\n" in request.results else 7)


def value_for(form):
    if "enum" in form:
        return form["enum"][0]
    if "anyOf" in form:
        return value_for(form["anyOf"][0])
    if form["type"] == "object":
        return {name: value_for(inner) for name, inner in form["properties"].items()}
    if form["type"] == "array":  # of sentences, so that RSFaith's judge has a second pass to do
        return ["A ship is visible."] if form["items"].get("type") == "string" else []
    return {"string": "Scripted.", "boolean": True, "null": None}.get(form["type"], 1)


def do_the_work(folder, environ):
    def run(*arguments):
        subprocess.run([*COMMAND, *arguments], cwd=folder, env=os.environ | environ, check=True)

    altered = question("q-1", version="altered", view="q-1-altered")
    questions = [question("q-1"), altered, question("q-2")]
    write_benchmark(folder / "data", questions, [reference("q-1"), reference("q-2", 70)])
    (folder / "data/views/q-1-altered/count.txt").write_text("9\n")
    (folder / "models.yaml").write_text(json.dumps({"models": [MODELS]}))
    examples = Path(earthrecord.__file__).parents[1] / "examples"
    shutil.copytree(examples, folder / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    for suite in ("rsfaith", "bigearthnet-txt", "eo-gym", "univearth"):
        run("suite", "sample", suite, "--data-dir", suite)
    prose = {"question_id": "SYN-Q1", "response": "Evidence: A ship is visible.\nAnswer: Yes"}
    write_lines(folder / "prose.jsonl", [prose])
    with tarfile.open(Path(__file__).parents[1] / "released/folders.tar.gz") as first:
        task = [m for m in first if m.name.startswith(("task", "results/verifier"))]
        first.extractall(folder, task, filter="data")
    for command in COMMANDS:
        run(*command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, ModelServer() as server:
        server.script = script
        do_the_work(Path(name), server.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
        with tarfile.open(sys.argv[1], "w:gz") as archive:
            for path in sorted(Path(name).iterdir()):
                archive.add(path, path.name)
