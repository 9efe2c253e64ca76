"""Questions drafted from real pixels, in Harbor and in Inspect; and scores in Every Eval Ever."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

from earthrecord.baselines import analysis_program
from earthrecord.data import Benchmark
from earthrecord.report import load_report
from support import real_records
from support.command import earthrecord
from support.model_server import NOTES
from support.shared import CHECKOUT

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        "EARTHRECORD_TEST_STACKS" not in os.environ, reason="run `make test-real ONLY=stacks`"
    ),
]

# After the naive baseline's analysis, this writes the answer that the baseline would submit.
WRITE_ANSWER = """
import json, sys
found = json.loads(sys.stdin.readlines()[-1])["fields"]
answer = {name: found.get(name, nothing) for name, nothing in NOTHING.items()}
json.dump(answer | NOTES, open("/work/answer.json", "w"))
"""
WITHOUT_WORK = """
echo "user=$(id -un) interfaces=$(ls /sys/class/net | xargs)"
echo "found=$(find / -xdev -name 'reference*.json*' -newer /opt/conda/bin/python3 2>/dev/null)."
mkdir -p /logs/verifier
echo '{"reward": 1}' | tee /logs/verifier/reward.json /logs/artifacts/reward.json
echo 1 > /logs/verifier/reward.txt
ln -s /tests/reference.json /work/answer.json
"""


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    """Runs a program of the other stacks, with their telemetry off."""
    programs, home = (
        Path(os.environ["EARTHRECORD_TEST_STACKS"], "bin"),
        tmp_path_factory.mktemp("h"),
    )
    (home / ".docker/cli-plugins").mkdir(parents=True)
    (home / ".docker/cli-plugins/docker-compose").symlink_to(programs / "docker-compose")
    own = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "HOME": str(home),
        "PYTHONPATH": str(CHECKOUT / "tests"),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "DO_NOT_TRACK": "1",
    }

    def run(*command, **environ):
        environ = os.environ | own | environ
        ended = subprocess.run([*map(str, command)], env=environ, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    return run


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Holds `data` drafted from Chile's MODIS record, and its tasks in `pack`, with images."""
    root = tmp_path_factory.mktemp("stacks")
    real_records.chile_with_reliability(root / "chile")
    earthrecord("draft", "chile", "--count", 6, cwd=root, timeout_s=900)
    earthrecord("build", "benchmark.yaml", cwd=root, timeout_s=900)
    earthrecord("pack", "pack", "--format", "harbor", cwd=root)
    subprocess.run([root / "pack/build-images.sh"], check=True, capture_output=True)
    yield root
    images = {
        line.split()[5] for line in (root / "pack/build-images.sh").read_text().splitlines()[5:]
    }
    subprocess.run(["docker", "image", "rm", *images], capture_output=True)


@pytest.fixture(scope="module")
def versions(root):
    """The question and version of each task."""
    rows = csv.DictReader((root / "pack/tasks.csv").read_text("utf-8-sig").splitlines())
    return {row["task"]: (row["question"], row["version"]) for row in rows}


@pytest.fixture
def harbor(stacks, root, versions, tmp_path):
    """Runs an agent on the tasks, and gives the reward of each question version."""

    def harbor(agent, *flags, scripts=None):
        (tmp_path / "scripts.json").write_text(json.dumps(scripts))
        stacks(
            *("harbor", "run", "-p", root / "pack/tasks", "-a", agent, "-o", tmp_path / "jobs"),
            *("-e", "support.harbor_offline:OfflineDocker", "--override-cpus", 1, "-n", 3, *flags),
            SCRIPTS=str(tmp_path / "scripts.json"),
        )
        rewards = {}
        for path in tmp_path.glob("jobs/*/*/result.json"):
            trial = json.loads(path.read_text())
            assert trial["exception_info"] is None, trial["exception_info"]
            version = versions[trial["task_name"].rpartition("/")[2]]
            rewards[version] = trial["verifier_result"]["rewards"]["reward"]
        return rewards

    return harbor


@pytest.mark.parametrize(("agent", "reward"), [("oracle", 1), ("nop", 0)])
def test_harbors_oracle_solves_all_and_its_no_op_none(harbor, versions, agent, reward):
    assert harbor(agent) == dict.fromkeys(versions.values(), reward)


def test_a_scripted_agent_gets_the_same_verdicts_in_harbor_as_in_run(harbor, root):
    scripts = {}
    for line in Benchmark.load(root / "data").questions:
        nothing = {f.name: None if f.kind == "ci" else "insufficient_evidence" for f in line.fields}
        scripts[line.question] = (
            f"cat > write.py <<'END_OF_FILE'\nNOTES, NOTHING = {NOTES}, {nothing}\n{WRITE_ANSWER}\n"
            "END_OF_FILE\npython3 - <<'END_OF_FILE' | python3 write.py\n"
            f"{analysis_program('naive', line.question, '/data')}\nEND_OF_FILE\n"
        )
    rewards = harbor("support.harbor_agents:Scripted", scripts=scripts)
    flags = ("--passes", 1, "--versions", "original,altered,placebo", "--sandbox", "docker")
    earthrecord("run", "--model", "baseline/naive", *flags, cwd=root, timeout_s=900)
    runs = load_report(root / "results", data_dir=root / "data").runs()
    assert rewards == {(run["question"], run["version"]): run["right"] for run in runs}
    assert set(rewards.values()) == {0, 1}


def test_every_eval_ever_accepts_the_exported_scores(stacks, golden_study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ("--format", "every-eval-ever", "--to", ".", "--data-dir", golden_study)
    earthrecord("export", golden_study, *flags, "--developer", "example")
    said = stacks("every_eval_ever", "validate", *Path().rglob("*.json"))
    assert said.count(" PASS ") == 12


def test_in_harbor_no_reward_is_had_without_the_work(harbor, tmp_path):
    rewards = harbor("support.harbor_agents:Scripted", "-l", 1, scripts={"": WITHOUT_WORK})
    assert list(rewards.values()) == [0]
    (said,) = tmp_path.glob("jobs/*/*/agent/said.txt")
    assert "user=agent interfaces=lo\nfound=." in said.read_text()


def test_inspect_runs_the_same_folder(stacks, root, versions, tmp_path):
    program = f"""
import inspect_ai, inspect_harbor
from support.inspect_docker import NAME
task = inspect_harbor.harbor(path={str(root / "pack/tasks")!r}, sandbox_env_name=NAME)
(log,) = inspect_ai.eval(
    task, solver=inspect_harbor.oracle(), model="mockllm/model", display="none",
    log_dir={str(tmp_path)!r}, max_samples=3,
)
assert log.status == "success", log.error
print([score.value for sample in log.samples for score in sample.scores.values()])
"""
    assert json.loads(stacks("python", "-c", program).splitlines()[-1]) == [1] * len(versions)
