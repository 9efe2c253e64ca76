"""`--prompts-from`. The clone has the form of the authors' two files, with invented words."""

import pytest

from earthrecord.agent.phrasing import hash_of, read_phrasing
from earthrecord.errors import InputError
from earthrecord.report import load_report
from support.benchmarks import question, write_benchmark
from support.model_server import submit

AGENT = """
raise SystemExit("This file must not be run.")
SYSTEM_PROMPT = ("Study the " 'record.')
CLOSED_BOOK_PROMPT: str = "Guess."
"""
TOOLS = '''
def view_image():
    async def execute(path):
        """Show a picture.

        Args:
            path: Where it is.
        """

def parameter(kind):
    if kind == "ci":
        return Parameter(description="Two bounds")

def submit():
    notes = {
        "confidence": Parameter(description="How sure"),
        "datasets_used": Parameter(items=Parameter(), description="Which data"),
        "method_summary": Parameter(description="How"),
        "caveats": Parameter(description="But"),
    }
    return Definition(notes, name="submit", description="Hand it in.")
'''


@pytest.fixture
def clone(tmp_path):
    (package := tmp_path / "clone" / "earthrecord").mkdir(parents=True)
    (package / "agent.py").write_text(AGENT)
    (package / "tools.py").write_text(TOOLS)
    return package.parent


def differences(out, data):
    return load_report(out, data_dir=data).footings["player"].differences


def test_the_model_reads_the_clones_words(scripted_study, model_server, data_dir, study_dir, clone):
    fields = [{"name": "count", "kind": "num"}, {"name": "span", "kind": "ci"}]
    write_benchmark(data_dir, [question("q-1", fields=fields)])
    model_server.script = lambda request: submit(request, count=7, span=None)
    scripted_study(prompts_from=clone, full=True, passes=1)
    closed, record = sorted(model_server.requests, key=lambda request: request.system)
    assert (closed.system, record.system) == ("Guess.", "Study the record.")
    viewer, answer = record.tools["view_image"], record.tools["submit"]
    assert (viewer["description"], answer["description"]) == ("Show a picture.", "Hand it in.")
    assert viewer["parameters"]["properties"]["path"]["description"] == "Where it is."
    described = [form["description"] for form in answer["parameters"]["properties"].values()]
    assert described == ["count", "Two bounds", "How sure", "Which data", "How", "But"]
    assert "changed" not in str(list(load_report(study_dir, data_dir=data_dir).warnings()))


def test_only_the_published_words_lift_the_caveat(
    scripted_study, data_dir, study_dir, clone, tmp_path, monkeypatch
):
    def about_words(folder):
        return [each for each in differences(folder, data_dir) if "view" not in each]

    scripted_study(out=tmp_path / "ours", passes=1)
    scripted_study(prompts_from=clone, passes=1)
    assert about_words(tmp_path / "ours") == ["earthrecord's wording of the prompts"]
    assert about_words(study_dir) == ["a prompt of its own"]
    hashes = set(map(hash_of, read_phrasing(clone)))
    monkeypatch.setattr("earthrecord.agent.phrasing.AUTHORS_HASHES", hashes)
    assert about_words(study_dir) == []


def test_the_same_prompt_with_other_descriptions_is_another_protocol(
    scripted_study, clone, tmp_path
):
    (prompt := tmp_path / "prompt.txt").write_text("Study the record.")
    scripted_study(system_prompt=prompt, passes=1)
    with pytest.raises(InputError, match=r"tool descriptions \(record\)"):
        scripted_study(prompts_from=clone)


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("agent.py", AGENT + "SYSTEM_PROMPT += more", "no SYSTEM_PROMPT that is a plain string"),
        ("agent.py", AGENT.replace('"Guess."', 'f"{x}"'), "no CLOSED_BOOK_PROMPT"),
        ("tools.py", TOOLS.replace("caveats", "other"), "no description of caveats"),
        ("tools.py", "def (", "tools.py is not valid Python"),
    ],
    ids=range(4),
)
def test_a_clone_that_lacks_a_text_is_refused(clone, file, text, said):
    (clone / "earthrecord" / file).write_text(text)
    with pytest.raises(InputError, match=said):
        read_phrasing(clone)


def test_a_folder_that_is_no_clone_is_refused(tmp_path):
    with pytest.raises(InputError, match="takes a clone of the authors' repository"):
        read_phrasing(tmp_path)
