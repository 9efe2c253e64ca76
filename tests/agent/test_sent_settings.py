"""A record says which settings reached the model."""

import pytest

from earthrecord.agent.sent_settings import SentSettings
from earthrecord.study import ModelEntry
from support.model_server import MODEL, seven


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (MODEL, {"temperature": [0.3], "max_tokens": [5000], "reasoning_effort": ["low"]}),
        # Inspect leaves out the temperature of this reasoning model.
        ("openai/gpt-5", {"max_tokens": [5000], "reasoning_effort": ["low"]}),
        (
            "google/gemini-3-pro-preview",
            {"temperature": [0.3], "max_tokens": [5000], "reasoning_effort": ["low"]},
        ),
        (
            "anthropic/claude-opus-4-6",
            {"max_tokens": [5000], "reasoning_effort": ["low"], "thinking": ["adaptive"]},
        ),
    ],
)
def test_the_record_has_the_settings_as_sent(scripted_run, providers, model, expected):
    generate = {"temperature": 0.3, "max_tokens": 5000}
    entry = ModelEntry(name="m", model=model, reasoning_effort="low", generate=generate)
    assert scripted_run(seven, name=entry, setting="closed_book").model_settings == expected


def test_a_setting_that_a_request_lacked_or_that_cannot_be_seen_is_null():
    settings = SentSettings()
    settings.add({"temperature": 1, "messages": [{"seed": 3}]})
    settings.add({"model": "m"})
    assert settings.values == {"temperature": [1, None]}
    settings.add(None)
    assert settings.values is None
