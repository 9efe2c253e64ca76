"""What the manual shows exists, and the commands in its blocks really run."""

import ast
import os
import pkgutil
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
from support.datasets import usual_views, write_dataset
from support.hub_server import Hub
from support.invented_records import greening, write_modis
from support.model_server import MODEL, Reply, call
from support.shared import CHECKOUT

DOCS = CHECKOUT / "docs"
PAGES = {"README": CHECKOUT / "README.md"} | {
    path.relative_to(DOCS).with_suffix("").as_posix(): path for path in DOCS.rglob("*.md")
}

# Words that a reader replaces, and what the tests put in their place.
STAND_INS = {
    "X": MODEL,
    "MODEL": MODEL,
    "$MODEL": MODEL,
    "A,B": f"{MODEL},{MODEL}2",
    "openai-api/local/MODEL": MODEL,
    "ID": "a14-5 -c true",
    "QUESTION": "a14-5",
    "plain-1": "a14-5",
    "$SLURM_ARRAY_TASK_ID/8": "1/8",
}
OTHER_PROGRAMS_FLAGS = {
    *("--resources", "--results", "--path", "--parent", "--note", "--solver"),
    *("--chat-template", "--chat-template-file", "--ctx-size", "--jinja"),
    *("--n-predict", "--no-jinja", "--skip-chat-parsing"),
}
# Each needs what a page cannot set up, and has a test of its own.
ONLY_PARSED = re.compile(
    r"--cluster|--prompts-from|published|compare my-model|sandbox (build|clean)|^draft|dir mine"
    r"|--agent codex|^view|Earth-Agent|--encoder"
)
PAGES_WITH_A_TEST_OF_THEIR_OWN = {"guides/answers", "guides/draft", "guides/tutorial"}
PAGES_THAT_DOWNLOAD = {"README", "quickstart", "guides/download", "guides/small-disk"}
PAGES_THAT_READ_A_STUDY = {"guides/audit", "guides/reports", "guides/runs", "guides/other-stacks"}


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def commands(page):
    """List the arguments of each `earthrecord` command in the page's shell blocks."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    ours = [line.partition(" > ")[0] for line in lines if line.startswith("earthrecord ")]
    return [shlex.split(line, comments=True)[1:] for line in ours]


def command_of(words):
    """Find the command that the first words name. Returns it, and the other words."""
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def flags_of(command):
    """Collect the flags of a command and of all commands under it."""
    flags = {"--help", "--debug"}
    for parameter in command.params:
        flags.update(parameter.opts)
    for inner in getattr(command, "commands", {}).values():
        flags |= flags_of(inner)
    return flags


def links(page):
    """List the file and the anchor of each link that stays in the repository."""
    found = []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        found.append((path.resolve(), anchor))
    return found


def anchors(path):
    """List the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture(scope="module")
def source_strings():
    """Every string in the package's source, a line each. An f-string comes in its fixed parts."""
    strings = []
    for path in (CHECKOUT / "earthrecord").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_string and node not in docstrings:
                strings.append(node.value)
    return "\n".join(strings)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_command_flag_and_link_exists(page):
    text = text_of(page)
    for words in commands(page):
        command, rest = command_of(words)
        command.make_context("earthrecord", rest)
    for mention in re.findall(r"`earthrecord ([^`]+)`", text):
        command, rest = command_of(mention.split())
        assert {word for word in rest if word.startswith("--")} <= flags_of(command), mention
    flags = set(re.findall(r"`(--[\w-]+)", text))
    assert flags - OTHER_PROGRAMS_FLAGS <= flags_of(typer.main.get_command(app))
    for path, anchor in links(page):
        assert path.exists(), path
        if anchor:
            assert anchor in anchors(path), path


def test_every_page_is_listed_in_the_readme_or_on_the_first_page():
    listed = {path for path, _ in links("README") + links("index")}
    assert PAGES["index"] in {path for path, _ in links("README")}
    assert [page for page in PAGES if page != "README" and PAGES[page] not in listed] == []


def test_the_command_line_reference_is_current():
    script = CHECKOUT / "scripts/write_cli_reference.py"
    checked = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


def test_every_message_in_troubleshooting_is_one_of_ours(source_strings):
    messages = re.findall(r"^\| `([^`]+)` \|", text_of("troubleshooting"), re.MULTILINE)
    assert messages
    fragments = [part.strip() for message in messages for part in message.split("…")]
    assert [fragment for fragment in fragments if fragment not in source_strings] == []


def test_the_page_on_variables_has_exactly_ours(source_strings):
    variable = re.compile(r"\bEARTHRECORD_[A-Z_]+")
    described = set(variable.findall(text_of("reference/environment")))
    assert described == set(variable.findall(source_strings))


@pytest.mark.slow
def test_every_python_name_and_source_path_exists():
    for page in PAGES:
        text = text_of(page)
        for name in re.findall(r"`(earthrecord(?:\.\w+)+)", text):
            pkgutil.resolve_name(name)
    for path in re.findall(r"`((?:earthrecord|tests)/[\w/.*]+)`", text_of("development")):
        assert list(CHECKOUT.glob(path)), path


@pytest.mark.slow
def test_the_site_has_the_linked_examples_and_loads_nothing_from_other_hosts(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(build, cwd=CHECKOUT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    copy = "repository/examples/planner.py.txt"
    assert f'href="../{copy}"' in (tmp_path / "guides/agents.html").read_text(encoding="utf-8")
    assert (tmp_path / copy).read_bytes() == (CHECKOUT / "examples/planner.py").read_bytes()
    loads_from_outside = re.compile(r'<(?:script|link|img|iframe)\b[^>]*="(?:https?:)?//[^>]*>')
    for page in tmp_path.rglob("*.html"):
        assert loads_from_outside.findall(page.read_text(encoding="utf-8")) == [], page


def abstain(request):
    """Play a model that gives a valid answer to anything, without looking at the data."""
    if not request.body.get("tools"):
        return Reply("Answer: A")
    empty_values = {"integer": 0, "array": []}
    answer = {}
    for name, schema in request.tools["submit"]["parameters"]["properties"].items():
        answer[name] = empty_values.get(schema.get("type"), "insufficient_evidence")
    return call("submit", **answer)


def with_stand_ins(words):
    replaced = []
    for word in words:
        if word in STAND_INS:
            replaced += STAND_INS[word].split()
        else:
            replaced.append(word)
    return replaced


@pytest.fixture(scope="module")
def demo_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "data"
    ensure_sample(folder)
    return folder


def shortened_demo(page, demo_data, folder):
    """Leave what the page needs of the demo. The test of the wheel runs the whole demo."""
    (folder / "demo").mkdir()
    (folder / "demo/data").symlink_to(demo_data)
    if any("demo/results" in words for words in commands(page)):
        flags = "--model baseline/naive,baseline/careful --ids steppe-1"
        folders = "--data-dir demo/data --out demo/results"
        earthrecord("run", *flags.split(), *folders.split(), cwd=folder)


@pytest.mark.real
@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES.keys() - PAGES_WITH_A_TEST_OF_THEIR_OWN if commands(page)),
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
        if page not in PAGES_THAT_DOWNLOAD:
            earthrecord("download", cwd=tmp_path, env=environ)
        if page in PAGES_THAT_READ_A_STUDY:
            earthrecord("run", "--model", MODEL, cwd=tmp_path, env=environ)
        if re.search(r"^(make|earthrecord) demo\b", "".join(blocks(page, "sh")), re.MULTILINE):
            shortened_demo(page, request.getfixturevalue("demo_data"), tmp_path)
        for words in commands(page):
            if words != ["demo"] and not ONLY_PARSED.search(" ".join(words)):
                earthrecord(*with_stand_ins(words), cwd=tmp_path, env=environ)


def test_the_page_on_answers(tmp_path):
    rate = {"name": "rate", "kind": "num"}
    years = {"name": "years", "kind": "set"}
    write_benchmark(
        tmp_path / "data",
        [question("s01-1", fields=[rate]), question("s07-2", fields=[years])],
        [
            reference("s01-1", conclusion="rate", fields=[rate | {"reference": 0.031}]),
            reference("s07-2", conclusion="years", fields=[years | {"reference": [2001, 2011]}]),
        ],
    )
    (tmp_path / "answers.csv").write_text(blocks("guides/answers", "text")[0])
    earthrecord(*commands("guides/answers")[0], cwd=tmp_path)
    assert (tmp_path / "scores.json").read_text().count('"right": true') == 2


@pytest.mark.real
def test_the_page_on_python_prints_what_its_comments_say(demo_data, tmp_path):
    shortened_demo("reference/python", demo_data, tmp_path)
    program = "".join(blocks("reference/python", "python"))
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["True", "100.0", "3"]
    assert printed.split() == re.findall(r"^print\(.*\)  # (.*)", program, re.MULTILINE)


@pytest.mark.real
@pytest.mark.timeout(900)
def test_the_tutorial(tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "".join(blocks("guides/tutorial", "sh"))
    printed = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=env, text=True)
    for shown in blocks("guides/tutorial", "text"):
        assert " ".join(shown.split()) in " ".join(printed.split())
    assert blocks("guides/tutorial", "yaml")[0] in (tmp_path / "benchmark.yaml").read_text()
    assert re.search(r"^naive +0\.0 +25\.0 .* 2/2", printed, re.MULTILINE)
    assert re.search(r"^careful +0\.0 +25\.0 .* 0/2", printed, re.MULTILINE)


@pytest.mark.slow
def test_the_examples_of_a_method_and_a_template(tmp_path):
    write_modis(tmp_path / "rasters", greening)
    program = "".join(blocks("guides/draft", "python"))
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.splitlines() == re.findall(r"^print\(.*\)  # (.*)", program, re.MULTILINE)
