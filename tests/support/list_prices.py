"""List prices in tests: a server on loopback stands in for a provider's own."""

from earthrecord.agent.hosts import PROVIDERS
from earthrecord.study import ModelEntry

# $2 for input and $10 for output. Above 272,000 tokens of prompt, $4 and $15.
LISTED = ModelEntry(name="Sol", model="openai-api/scripted/gpt-6-sol")


def list_loopback_as(provider, monkeypatch):
    monkeypatch.setitem(PROVIDERS, provider, PROVIDERS[provider]._replace(host="127.0.0.1"))
