"""One try at a request, through Inspect's provider, with all that can be learnt of its reply."""

from collections.abc import Awaitable, Callable
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import Model, ModelCall, ModelName, ModelOutput, active_model_event_id
from inspect_ai.util import LimitExceededError

from earthrecord.agent.http_replies import recording_reply
from earthrecord.agent.replies import Reply
from earthrecord.errors import EarthRecordError

ProviderResult = ModelOutput | tuple[ModelOutput | Exception, ModelCall]
ProviderGenerate = Callable[..., Awaitable[ProviderResult]]

_IN_PROCESS_PROVIDERS = ("hf", "nnterp", "transformer_lens")


async def send(model: Model, generate: ProviderGenerate, parts: dict[str, Any]) -> Reply:
    """Call the provider's `generate` with the parts of a request. Its error is in the reply."""
    client = getattr(model.api, "client", None)
    # An SDK's own retries would be silent, and would use up working time while they last.
    if client and hasattr(client, "max_retries"):
        client.max_retries = 0
    # A recorded stream reaches Inspect only at its end, too late to be watched for pauses.
    with recording_reply(None if parts["config"].stream_idle_timeout else client) as http:
        try:
            returned = await generate(**parts)
            result, call = returned if isinstance(returned, tuple) else (returned, None)
        except (EarthRecordError, LimitExceededError):
            raise
        except Exception as error:
            result, call = error, _call_in_progress()
    is_in_process = ModelName(model).api in _IN_PROCESS_PROVIDERS
    return Reply(result, call, http, model.api.cache_write_ttl(), is_in_process)


def _call_in_progress() -> ModelCall | None:
    """Find Inspect's copy of the exchange, which a provider that raises does not return."""
    wanted = active_model_event_id()
    for event in reversed(transcript().events):
        if isinstance(event, ModelEvent) and event.uuid == wanted:
            return event.call
    return None
