"""A model's protocol holds all that shapes its behaviour, and no key."""

import json

import pytest
from inspect_ai.log import read_eval_log

from earthrecord.engine.judging import judge, judge_brief
from earthrecord.errors import InputError
from earthrecord.records import RunKey, StudyFolder
from earthrecord.records.options import storable
from earthrecord.study import ModelEntry, StudyOptions
from support.model_server import MODEL, call
from support.suites import QUIET

ONE = {"passes": 1, "setting": "closed_book"}


def entry(key="hush-hush-1", beta="one"):
    body = {"provider": {"api_key": key, "order": ["a"]}}
    headers = {"Authorization": f"Bearer {key}", "anthropic-beta": beta}
    return ModelEntry(
        name="M", model=MODEL, generate={"extra_body": body, "extra_headers": headers}
    )


@pytest.mark.parametrize(
    ("options", "stored"),
    [
        ({"a": [{"apiKey": "x", "b": 1}], "base_url": "x"}, {"a": [{"b": 1}]}),
        ({"a": {"b": {"access_token": "x"}}, "c": {}}, {"c": {}}),
        ({"a": {"who": "Bearer x", "what": "sk-x"}}, {}),
        ({"default_headers": {"Helicone-Auth": "x", "Cookie": "x", "X-Api-Key": "x"}}, {}),
        ({"max_tokens": 5, "a": {"eos_token": "x", "keywords": ["x"], "author": "x"}}, None),
    ],
)
def test_keys_are_left_out_at_any_depth(options, stored):
    assert storable(options) == (options if stored is None else stored)


def test_an_unknown_header_counts_but_is_not_shown():
    one, two = (storable({"extra_headers": {"X-Team": value}}) for value in ("first", "second"))
    assert (one != two, "first" in str(one), storable(one) == one) == (True, False, True)


def test_a_key_may_change_and_is_in_no_file_but_a_beta_header_may_not(scripted_study, study_dir):
    (run,) = scripted_study(entry(), ids=["q-1"], **ONE).runs.values()
    log = read_eval_log(str(study_dir / run.transcript), resolve_attachments=True)
    assert "hush" not in log.model_dump_json()
    assert not any("hush" in path.read_text() for path in study_dir.rglob("*.json*"))
    assert not scripted_study(entry(key="hush-hush-2"), **ONE).missing
    with pytest.raises(InputError, match=r'model headers: was .*"one".*, now .*"two"'):
        scripted_study(entry(beta="two"), **ONE)


def test_a_study_of_the_first_release_resumes_and_loses_its_stored_key(
    scripted_study, model_server, study_dir
):
    scripted_study(entry(), ids=["q-1"], **ONE)
    path = study_dir / "protocols/player.json"
    terms = json.loads(path.read_text())
    del terms["model headers"]
    terms["model options"] = {"extra_body": entry().generate["extra_body"]}
    path.write_text(json.dumps(terms))
    assert not scripted_study(entry(), **ONE).missing
    assert (len(model_server.requests), "hush" in path.read_text()) == (2, False)


def test_a_verdict_of_the_first_release_is_not_paid_for_again(model_server, study_dir):
    brief = judge_brief("Judge.", {"a": 1}, is_good={"type": "boolean"})
    model_server.script = lambda request: call("submit", is_good=True)
    judge(entry(), {"a": brief}, StudyOptions(out=study_dir / "new"), QUIET)
    (run,) = StudyFolder(study_dir / "new").runs()
    identity = repr((MODEL, None, {"extra_body": entry().generate["extra_body"]}))
    key = RunKey("player", "judge", "original", brief.digest(identity), 1)
    StudyFolder(study_dir).add_run(
        run.model_copy(update={"question": key.question, "replies": None})
    )
    assert judge(entry(), {"a": brief}, StudyOptions(out=study_dir), QUIET) == {
        "a": {"is_good": True}
    }
    assert len(model_server.requests) == 1


def test_a_worker_gets_the_headers_but_no_key():
    arguments = {"api_key": "x", "default_headers": {"X-Api-Key": "x", "anthropic-beta": "one"}}
    sent = ModelEntry(name="M", model=MODEL, model_args=arguments).without_keys()
    assert sent.model_args == {"default_headers": {"anthropic-beta": "one"}}
