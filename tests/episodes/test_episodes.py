"""Episodes, in real sandboxes."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from earthrecord.episodes import open_episode
from earthrecord.errors import Fault, InputError
from earthrecord.records import RunLimits
from support.benchmarks import mark_as_published, question, reference, write_benchmark
from support.command import eventually
from support.model_server import NOTES, Reply, call, counting, text_of
from support.shared import CHECKOUT

SEVEN = NOTES | {"count": 7}
DRAW = "from PIL import Image; Image.new('RGB', (9, 9)).save('a.png')"
SCRIPT = [
    call("bash", command="cat /data/count.txt; echo oops >&2; exit 3"),
    call("python", code=DRAW),
    call("view_image", path="a.png"),
    Reply(calls=[("view_image", {"path": name}) for name in ("a.png", "absent.png")]),
    call("text_editor", command="create", path="/work/a.txt", file_text="one\n"),
    call("text_editor", command="view", path="/work/a.txt"),
    call("bash", command="seq 20000"),
    call("bash", command="echo begun; sleep 30"),
    call("bash", script="ls"),
    call("browser", url="x"),
    Reply("Let me think."),
    Reply(calls=[("bash", {"command": "echo a"}), ("bash", {"command": "echo b"})]),
    call("submit", **SEVEN | {"count": "7"}),
    call("submit", **SEVEN),
]


@pytest.fixture
def episode_of(data_dir, require_backend):
    def episode_of(name="q-1", **options):
        usual = {"data_dir": data_dir, "sandbox": require_backend("bubblewrap")}
        return open_episode(name, **usual | options)

    return episode_of


def servers():
    children = psutil.Process().children()
    return [each for each in children if "earthrecord.agent.episode_server" in each.cmdline()]


def as_message(reply, turn):
    calls = [
        {"id": f"call_{turn}_{number}", "type": "function"}
        | {"function": {"name": name, "arguments": json.dumps(arguments)}}
        for number, (name, arguments) in enumerate(reply.calls)
    ]
    return {"role": "assistant", "content": reply.text} | ({"tool_calls": calls} if calls else {})


def play(episode, replies):
    for turn in range(1000):
        if not episode.done:
            episode.step(as_message(replies[min(turn, len(replies) - 1)], turn))


def what_is_read(messages):
    """Reduce a conversation to its roles, texts and images."""
    read = []
    for message in messages:
        parts = message["content"] if isinstance(message["content"], list) else []
        images = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        read.append((message["role"], text_of(message).strip(), images))
    return read


@pytest.mark.slow
def test_one_script_gives_the_same_in_an_episode_and_in_a_run(
    backend, episode_of, scripted_run, model_server
):
    limits = RunLimits(tool_timeout_s=3)
    run = scripted_run(*SCRIPT, sandbox=backend, limits=limits)
    with episode_of(sandbox=backend, limits=limits) as episode:
        play(episode, SCRIPT)
    last = model_server.requests[-1]
    assert what_is_read(episode.messages[:-2]) == what_is_read(last.messages)
    confidence = episode.tools[-1]["function"]["parameters"]["properties"]["confidence"]
    # Inspect leaves these out for a server of unknown make.
    assert (confidence.pop("minimum"), confidence.pop("maximum")) == (0, 100)
    assert [tool["function"] for tool in episode.tools] == [
        {name: tool[name] for name in ("name", "description", "parameters")}
        for tool in last.tools.values()
    ]
    assert (episode.ending, episode.answer, episode.reward) == (run.ending, run.answer, 1)
    assert json.loads(json.dumps(episode.messages)) == episode.messages


@pytest.mark.parametrize("limit", [6, 7])
def test_the_message_limit_is_that_of_a_run(episode_of, scripted_run, model_server, limit):
    limits, replies = RunLimits(messages=limit), [call("bash", command="true")]
    run = scripted_run(*replies, limits=limits)
    with episode_of(limits=limits) as episode:
        play(episode, replies)
    turns = sum(message["role"] == "assistant" for message in episode.messages)
    assert (episode.ending, turns, episode.reward) == (run.ending, len(model_server.requests), 0)


def test_call_returns_the_result_and_adds_both_messages(episode_of):
    with episode_of() as episode:
        assert [message["role"] for message in episode.messages] == ["system", "user"]
        assert episode.call("bash", {"command": "cat /data/count.txt"}) == "7\n"
        asked, told = episode.messages[2:]
        assert told["tool_call_id"] == asked["tool_calls"][0]["id"]
        assert episode.call("bash", '{"command": ').startswith("Error:")
        assert (episode.done, episode.reward) == (False, 0)
        episode.call("submit", SEVEN | {"count": 70})
        assert (episode.done, episode.reward, episode.field_scores) == (True, 0, {"count": 0})
        with pytest.raises(InputError, match="is over"):
            episode.call("submit", SEVEN)
    assert "7" not in repr(episode).partition(" at ")[0]


def test_a_bad_message_is_refused_and_the_episode_goes_on(episode_of):
    with episode_of(setting="closed_book") as episode:
        for message in (
            {"role": "user", "content": "Hi."},
            {},
            {"role": "assistant", "content": 1},
        ):
            with pytest.raises(InputError, match="no assistant's message"):
                episode.step(message)
        assert [tool["function"]["name"] for tool in episode.tools] == ["submit"]
        episode.call("submit", {name: SEVEN[name] for name in SEVEN if name != "datasets_used"})
    assert (episode.reward, len(episode.messages)) == (1, 4)


def test_a_version_shows_its_own_view(episode_of, data_dir):
    write_benchmark(data_dir, [question("q-1"), question("q-1", version="altered", view="other")])
    (data_dir / "views/other/count.txt").write_text("9\n")
    with episode_of(version="altered", setting="no_image") as episode:
        assert episode.call("bash", {"command": "cat /data/count.txt"}) == "9\n"
        assert "view_image" not in json.dumps(episode.tools)
        assert "other" not in episode.call("bash", {"command": "grep /data /proc/self/mountinfo"})


@pytest.mark.parametrize("is_in_a_call", [True, False])
def test_the_time_limit_ends_it(episode_of, is_in_a_call):
    with episode_of(limits=RunLimits(working_time_s=1)) as episode:
        if is_in_a_call:
            episode.call("bash", {"command": "sleep 60"})
        else:
            time.sleep(2)
            episode.call("submit", SEVEN)
    assert (episode.ending, episode.reward) == ("time_limit", 0)


def test_an_empty_answer_earns_nothing_under_the_recovered_rule(episode_of, data_dir):
    field = {"name": "years", "kind": "num", "alt": ["never"]}
    truth = reference(
        "q-1", conclusion=["recovered", "years"], fields=[field | {"reference": "never"}]
    )
    write_benchmark(data_dir, [question("q-1", fields=[field])], [truth])
    rewards = []
    for answer in ({}, NOTES | {"years": None}, NOTES | {"years": "never"}):
        with episode_of(limits=RunLimits(messages=4)) as episode:
            episode.call("submit", answer)
        rewards.append((episode.ending, episode.reward))
    assert rewards == [("message_limit", 0), ("submitted", 0), ("submitted", 1)]


def test_nothing_that_the_agent_can_read_holds_the_reference(episode_of, data_dir):
    write_benchmark(data_dir, [question("q-1")], [reference("q-1", 48151623)])
    search = "env; grep -rIs 4815''1623 /data /work /tmp /var/tmp /proc/*/environ /proc/*/cmdline"
    with episode_of() as episode:
        episode.call("bash", {"command": f"{search}; cat {data_dir}/references.jsonl"})
    assert "No such file" in episode.messages[-1]["content"]
    assert "48151623" not in json.dumps([episode.messages, episode.tools])


@pytest.mark.parametrize("then", [("bash", {"command": "true"}), ("submit", SEVEN)])
def test_a_sandboxs_failure_raises_and_is_never_a_reward(episode_of, then):
    with episode_of() as episode:
        (server,) = servers()
        inside = server.children(recursive=True)
        for process in inside:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(inside, timeout=1)
        with pytest.raises(Fault, match="sandbox"):
            episode.call(*then)
    with pytest.raises(Fault):
        _ = episode.reward


def test_the_servers_death_raises_and_the_next_episode_gets_another(episode_of):
    with episode_of() as episode:
        (server,) = servers()
        server.kill()
        with pytest.raises(Fault, match="ended with -9"):
            episode.call("submit", SEVEN)
    with episode_of() as episode:
        episode.call("submit", SEVEN)
    assert episode.reward == 1


def test_many_threads_and_tasks_keep_their_episodes_apart(episode_of):
    def in_a_thread(number):
        with episode_of() as episode:
            episode.call("bash", {"command": f"echo {number} >> mine"})
            return episode.call("bash", {"command": "cat mine"})

    async def in_a_task(number):
        async with episode_of() as episode:
            await episode.acall("bash", {"command": f"echo {number} >> mine"})
            return await episode.acall("bash", {"command": "cat mine"})

    async def in_tasks():
        return await asyncio.gather(*map(in_a_task, range(8)))

    expected = [f"{number}\n" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(in_a_thread, range(8))) == expected
    assert asyncio.run(in_tasks()) == expected


@pytest.mark.parametrize("after_s", [0.01, 1.5])
def test_a_cancelled_task_leaves_no_sandbox(episode_of, after_s):
    async def slow():
        async with episode_of() as episode:
            await episode.acall("bash", {"command": "sleep 60"})

    def sandboxes():
        return [
            each for each in psutil.Process().children(recursive=True) if each.name() == "bwrap"
        ]

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(slow(), after_s))
    time.sleep(1)  # so that one that was starting has started
    eventually(lambda: not sandboxes(), within_s=20)


@pytest.mark.slow
def test_a_kill_leaves_nothing_behind(backend, data_dir, tmp_path):
    marker = f"sleep 600.{os.getpid()}"
    program = (
        "from earthrecord.episodes import open_episode\n"
        f"with open_episode('q-1', data_dir='{data_dir}', sandbox='{backend}') as episode:\n"
        f"    episode.call('bash', {{'command': 'touch file; exec {marker}'}})"
    )

    def left():
        commands = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
        files = [*scratch.glob("earthrecord*"), *data_dir.glob("views/.staged/*")]
        return [command for command in commands if command == marker], files

    (scratch := tmp_path / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", program], env=env) as process:
        eventually(lambda: all(left()))
        process.send_signal(signal.SIGKILL)
    eventually(lambda: not any(left()))


def test_what_cannot_be_an_episode_is_refused(episode_of):
    for options, said in [
        ({"name": "q-9"}, "Unknown question id"),
        ({"version": "altered"}, "has no altered version"),
        ({"setting": "open"}, "Unknown setting"),
        ({"limits": RunLimits(tokens=5)}, "sees no tokens"),
    ]:
        with pytest.raises(InputError, match=said):
            episode_of(**options)
    with pytest.raises(InputError, match="`with` block"):
        episode_of().call("bash", {"command": "true"})


def test_the_authors_questions_come_with_their_terms(episode_of, data_dir, capsys):
    mark_as_published(data_dir)
    episode_of()
    assert "neither shared nor trained on" in capsys.readouterr().err


@pytest.mark.slow
def test_the_example_drives_episodes_with_the_openai_client(
    data_dir, model_server, require_backend
):
    require_backend("bubblewrap")
    model_server.script = counting
    example = CHECKOUT / "examples/episodes.py"
    assert len(example.read_text().splitlines()) < 40
    guide = (CHECKOUT / "docs/guides/other-stacks.md").read_text()
    assert example.read_text().rpartition('"""\n\n')[2] in guide
    command = [sys.executable, example, "player", data_dir]
    printed = subprocess.check_output(command, env=os.environ | model_server.providers_environ)
    assert printed.decode().splitlines() == ["q-1 submitted 1.0", "q-2 submitted 1.0"]
