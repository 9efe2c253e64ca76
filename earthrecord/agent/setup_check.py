"""Tells from a model's requests whether its set-up is wrong, and says how to mend it."""

from collections.abc import Collection
from typing import NamedTuple

from earthrecord.agent.models import ModelEntry
from earthrecord.agent.provider_errors import ProviderError
from earthrecord.records import RunKey
from earthrecord.records.attempts import without_numbers

CALL_PARSER_ADVICE = (
    "Start the server with a tool-call parser that suits the model: for vLLM, "
    "`--enable-auto-tool-choice --tool-call-parser NAME`; for llama.cpp, `--jinja`."
)
CHAT_TEMPLATE_ADVICE = (
    "The server's chat template may drop the tools. `earthrecord doctor --model` tells."
)
CONTEXT_ADVICE = (
    "Give the server a larger context (llama.cpp: `--ctx-size`; vLLM: `--max-model-len`; Ollama: "
    "OLLAMA_CONTEXT_LENGTH), or ask for shorter replies (`max_tokens` under `generate` in "
    "models.yaml; for a suite, --reply-tokens)."
)

_MOST_REJECTIONS = 5
_MOST_OUTAGES = 10
_MOST_QUESTIONS_REFUSED = 2
_MOST_CALLS_IN_TEXT = 3
_REPLIES_BEFORE_A_WARNING = 10
_PROBLEMS = {
    "key": "The provider refused the key for {name}: {said} Check the key and its permissions.",
    "quota": "The quota for {name} is spent: {said} Add credit.",
    "over_limit": "One request of {name} is more than the account may send, so waiting cannot "
    "help: {said} Have the limit raised, or lower `max_tokens` under `generate` in models.yaml.",
    "certificate": "The certificate of {name}'s endpoint is not trusted: {said} Set SSL_CERT_FILE "
    "to a file that holds the certificate of the authority that signed it.",
    "no_tools": "The server of {name} takes no tools: {said} " + CALL_PARSER_ADVICE,
}
# Once the model has answered, a 404 or a lost connection says nothing about its name.
_PROBLEMS_BEFORE_ANY_REPLY = {
    "model": "The provider does not know {model}: {said} Check the name and the endpoint.",
    "unreachable": "The endpoint of {name} cannot be reached: {said} Check its address.",
}
_PROBLEMS_OF_A_FIRST_REQUEST = {
    "overflow": "The context of {name} is too small for a run's first request: {said} "
    + CONTEXT_ADVICE,
    "no_images": "The question has images, and {name} takes none: {said} Use a model that can "
    "see; llama.cpp needs `--mmproj` for that.",
}


class _Failure(NamedTuple):
    key: RunKey
    turn: int
    """How many replies its run had had."""


class SetupCheck:
    """What the requests of one model have shown in this process.

    Earlier processes are no evidence: the server may have been started anew, with other flags.
    """

    def __init__(self, entry: ModelEntry, secrets: Collection[str]) -> None:
        self.problem: str | None = None
        """What is wrong, and its remedy. Once it is set, the model is asked nothing more."""
        self.has_answered = False
        self.has_called_a_tool = False
        self._entry, self._secrets = entry, secrets
        self._failures: dict[str, list[_Failure]] = {}
        self._filtered_questions: set[str] = set()
        self._calls_in_text = 0
        self._replies_without_a_call = 0

    def stop(self, problem: str) -> None:
        self.problem = self.problem or problem

    def saw_reply(self, turn: int) -> None:
        """Note an answered request. It ends each row of failures that got no further in a run."""
        self.has_answered = True
        self._failures = {
            words: later
            for words, failures in self._failures.items()
            if (later := [failure for failure in failures if failure.turn > turn])
        }

    def saw_reply_without_a_call(self, call_in_text: str | None) -> str | None:
        """Note a reply to a request that offered tools, and give a warning if one is due."""
        if self.has_called_a_tool:
            return None
        self._replies_without_a_call += 1
        if call_in_text:
            self._calls_in_text += 1
            if self._calls_in_text >= _MOST_CALLS_IN_TEXT:
                self.stop_for_call_in_text(call_in_text)
        if self._replies_without_a_call != _REPLIES_BEFORE_A_WARNING:
            return None
        return (
            f"{self._entry.name} has called no tool in {_REPLIES_BEFORE_A_WARNING} replies. "
            f"{CHAT_TEMPLATE_ADVICE}"
        )

    def stop_for_call_in_text(self, call_in_text: str) -> None:
        self.stop(
            f"{self._entry.name} writes tool calls, but its server leaves them in the text and has "
            f"never made a real one: {call_in_text} {CALL_PARSER_ADVICE}"
        )

    def saw_filtering(self, error: ProviderError, key: RunKey) -> None:
        """Note a content filter's refusal. It is a run's ending, unless it lets nothing through."""
        self._filtered_questions.add(key.question)
        if not self.has_answered and len(self._filtered_questions) > _MOST_QUESTIONS_REFUSED:
            self.stop(
                f"A content filter has refused every question put to {self._entry.name}: "
                f"{error.shown(self._secrets)} Change the filter or the prompt. If only these "
                "questions are refused, run each alone with --ids."
            )

    def saw_failure(self, error: ProviderError, key: RunKey, turn: int) -> None:
        """Note a request that has been given up, `turn` replies into its run."""
        said, problems = error.shown(self._secrets), dict(_PROBLEMS)
        if not self.has_answered:
            problems |= _PROBLEMS_BEFORE_ANY_REPLY
        if turn == 0:
            problems |= _PROBLEMS_OF_A_FIRST_REQUEST
        if problem := problems.get(error.meaning):
            self.stop(problem.format(name=self._entry.name, model=self._entry.model, said=said))
            return
        row = self._failures.setdefault(without_numbers(said), [])
        row.append(_Failure(key, turn))
        if self._shows_wrong_setup(error, [failure.key for failure in row]):
            self.stop(
                f"The server of {self._entry.name} has refused {len(row)} requests in a row in the "
                f"same way: {said} Mend what it names; `earthrecord doctor --model` may help."
            )

    def _shows_wrong_setup(self, error: ProviderError, keys: list[RunKey]) -> bool:
        if error.meaning in ("outage", "rate", "unreachable"):  # these may pass by themselves
            return not self.has_answered and len(set(keys)) >= _MOST_OUTAGES
        # A question or two that are always refused must not hold up the others.
        questions = {key.question for key in keys}
        is_general = len(questions) > _MOST_QUESTIONS_REFUSED or len(set(keys)) >= _MOST_REJECTIONS
        return is_general and len(keys) >= _MOST_REJECTIONS
