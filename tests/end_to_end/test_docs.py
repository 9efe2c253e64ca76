"""The manual's commands exist as they are shown, and those in blocks really run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from earthrecord.cli import app
from earthrecord.demo import ensure_sample
from support.benchmarks import question, reference, write_benchmark
from support.command import earthrecord
from support.datasets import contents, usual_views, write_dataset
from support.hub_server import Hub
from support.model_server import MODEL, Reply, call
from support.shared import CHECKOUT

PAGES = {path.stem: path for path in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]}
STAND_INS = {
    "X": MODEL,
    "A,B": f"{MODEL},{MODEL}2",
    "openai-api/local/MODEL": MODEL,
    "ID": "a14-5 -c true",
    "$SLURM_ARRAY_TASK_ID/8": "1/8",
}
OTHER_PROGRAMS_FLAGS = {"--resources", "--results", "--path", "--parent", "--note"}
OTHER_PROGRAMS_FLAGS |= {"--chat-template", "--chat-template-file", "--ctx-size", "--jinja"}
OTHER_PROGRAMS_FLAGS |= {"--n-predict", "--no-jinja", "--skip-chat-parsing", "--solver"}
# Each needs what a page cannot set up, and has a test of its own.
ONLY_PARSED = re.compile(
    r"--cluster|--prompts-from|published|compare my-model|sandbox (build|clean)"
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("earthrecord ")
    ]


def command_of(words):
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and words[0][0] != "-":
        command, words = command.commands[words[0]], words[1:]
    return command, words


def flags_of(command):
    inner = getattr(command, "commands", {}).values()
    own = {flag for parameter in command.params for flag in parameter.opts}
    return own.union(["--help", "--debug"], *map(flags_of, inner))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_command_flag_and_link_exists(page):
    text = PAGES[page].read_text()
    for words in commands(page):
        command, rest = command_of(words)
        command.make_context("earthrecord", rest)
    for mention in re.findall(r"`earthrecord ([^`]+)`", text):
        command, rest = command_of(mention.split())
        assert {word for word in rest if word.startswith("--")} <= flags_of(command), mention
    flags = {flag for span in re.findall(r"`(--[^`]+)`", text) for flag in span.split()[:1]}
    assert flags - OTHER_PROGRAMS_FLAGS <= flags_of(command_of([])[0])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    assert [
        n for n in PAGES if n != "README" and f"docs/{n}.md" not in PAGES["README"].read_text()
    ] == []


def abstain(request):
    if not request.body.get("tools"):
        return Reply("Answer: A")
    words = {"integer": 0, "array": []}
    form = request.tools["submit"]["parameters"]["properties"]
    return call(
        "submit", **{n: words.get(form[n].get("type"), "insufficient_evidence") for n in form}
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    ensure_sample(folder := tmp_path_factory.mktemp("demo") / "data")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if commands(page) and page not in ("tutorial", "answers"))
)
def test_a_pages_commands_run_in_order(page, model_server, require_backend, tmp_path, request):
    require_backend("docker")
    source = write_dataset(tmp_path / "source", usual_views())
    for path in source.glob("*.jsonl"):
        path.write_text(path.read_text().replace('"a-1"', '"a14-5"').replace('"b-1"', '"r-gao-4"'))
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    model_server.script = abstain
    with Hub(source).serving() as hub:
        environ = hub.environ | model_server.providers_environ
        if page not in ("README", "download"):
            earthrecord("download", cwd=tmp_path, env=environ)
        for words in commands(page):
            if words == ["demo"]:  # its own runs are in the test of the wheel
                (tmp_path / "demo").symlink_to(request.getfixturevalue("demo").parent)
            elif not ONLY_PARSED.search(" ".join(words)):
                given = (STAND_INS[word].split() if word in STAND_INS else [word] for word in words)
                earthrecord(*(word for each in given for word in each), cwd=tmp_path, env=environ)


def test_the_page_on_answers(tmp_path):
    fields = {"s01-1": {"name": "rate", "kind": "num"}, "s07-2": {"name": "years", "kind": "set"}}
    golds = {"s01-1": 0.031, "s07-2": [2001, 2011]}
    write_benchmark(
        tmp_path / "data",
        [question(name, fields=[field]) for name, field in fields.items()],
        [
            reference(n, conclusion=f["name"], fields=[f | {"reference": golds[n]}])
            for n, f in fields.items()
        ],
    )
    (tmp_path / "answers.csv").write_text(blocks("answers", "text")[0])
    earthrecord(*commands("answers")[0], cwd=tmp_path)
    assert (tmp_path / "scores.json").read_text().count('"right": true') == 2


@pytest.mark.slow
def test_the_page_on_python(demo, tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/data").symlink_to(demo)
    program = (
        "".join(blocks("python", "python"))
        + "print(result.score().percent, len(report.to_pandas()))"
    )
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert said.split() == ["100.0", "3"]


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    (tmp_path / "benchmark.yaml").write_text(blocks("tutorial", "yaml")[0])
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "".join(blocks("tutorial", "sh"))
    said = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=env, text=True)
    assert re.search(r"^naive +0\.0 +100\.0 .* 1/1", said, re.MULTILINE)
    assert re.search(r"^careful +0\.0 +100\.0 .* 0/1", said, re.MULTILINE)
    assert contents(tmp_path / "copy") == contents(tmp_path / "mine")
