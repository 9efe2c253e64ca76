"""What an attempt is doing, as its meter shows it. So it is known of any agent."""

from earthrecord.agent.conversation import calls_in
from earthrecord.agent.meter import Meter
from earthrecord.agent.provider_errors import without_keys
from earthrecord.records.live import Activity

_LONGEST_TEXT = 300


def activity_of(meter: Meter) -> Activity:
    """Give an attempt's turn and tokens, and the last call that its model asked for."""
    activity = Activity(meter.replies, sum(meter.usage.tokens))
    message = meter.last_message_with_calls
    if not (message and (calls := calls_in([message]))):
        return activity
    return activity._replace(
        last_tool=_excerpt(calls[-1].tool),
        last_command=_excerpt(without_keys(calls[-1].text, meter.model.secrets)),
    )


def _excerpt(text: str) -> str:
    """Shorten a model's text, and replace any half character, which could not be sent or stored."""
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "..."
    return text.encode(errors="replace").decode()
