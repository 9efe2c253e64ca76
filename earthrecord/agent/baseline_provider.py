"""The baselines as an Inspect model provider, so that they see what a model sees and no more."""

import json
import re
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageTool,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    modelapi,
)
from inspect_ai.tool import ToolChoice, ToolInfo, ToolParam

from earthrecord.agent.models import SELF_TRAINING
from earthrecord.agent.self_training import next_call
from earthrecord.agent.tools import SUBMIT
from earthrecord.baselines import analysis_program
from earthrecord.errors import Fault
from earthrecord.sandbox.spec import DATA
from earthrecord.scoring import INSUFFICIENT_EVIDENCE

_DATA_FOLDER = re.compile(r"under (/.*?), which is read-only")


@modelapi(name="baseline")
class Baseline(ModelAPI):
    """Two turns: run the analysis in the sandbox, then submit what it printed."""

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        if f"baseline/{self.model_name}" == SELF_TRAINING:
            return self._call(*next_call(input, _data_folder(input)))
        offered = {tool.name: tool for tool in tools}
        last = input[-1]
        if isinstance(last, ChatMessageTool) and last.function == "python":
            return self._submit(offered[SUBMIT], _findings(last))
        if isinstance(last, ChatMessageTool):
            why = "The question's form is known, but it asks for other fields."
            return self._submit(offered[SUBMIT], {"method_summary": why})
        if "python" not in offered:
            why = "This baseline knows nothing of any place without its record."
            return self._submit(offered[SUBMIT], {"method_summary": why})
        program = analysis_program(self.model_name, last.text, _data_folder(input))
        return self._call("python", {"code": program})

    def _submit(self, submit: ToolInfo, findings: dict[str, Any]) -> ModelOutput:
        known = {"confidence": 0, "datasets_used": [], "caveats": "", **findings}
        known |= findings.get("fields", {})
        form = submit.parameters.properties
        return self._call(SUBMIT, {name: known.get(name, _abstain(form[name])) for name in form})

    def _call(self, function: str, arguments: dict[str, Any]) -> ModelOutput:
        output = ModelOutput.for_tool_call(self.model_name, function, arguments, content="")
        output.usage = ModelUsage(total_cost=0.0)
        return output


def _data_folder(messages: list[ChatMessage]) -> str:
    named = _DATA_FOLDER.search(messages[0].text)
    return named[1] if named else DATA


def _findings(result: ChatMessageTool) -> dict[str, Any]:
    printed = [line for line in result.text.splitlines() if line.startswith('{"fields"')]
    if not printed:
        # A crash says nothing about the method, so it must not be scored as an abstention.
        said = result.error.message if result.error else result.text.strip()[-400:]
        raise Fault(f"The baseline's analysis failed: {said}")
    findings: dict[str, Any] = json.loads(printed[-1])
    return findings


def _abstain(field: ToolParam) -> str | None:
    has_word = any(INSUFFICIENT_EVIDENCE in (form.enum or ()) for form in field.anyOf or [field])
    return INSUFFICIENT_EVIDENCE if has_word else None
