"""How servers word their errors, endings and tool calls. A new case is a new row.

A source is a thread or a file on GitHub, unless it names another place. What no row knows is never
scored, so a missing row costs attempts, and not a wrong figure.
"""

import re
from collections.abc import Container
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from inspect_ai.model import StopReason

Meaning = Literal[
    # The model's own outcome
    "overflow",
    "refusal",
    # The request is sent again, with fewer images or none
    "images",
    "no_images",
    # The request is repeated after a wait
    "rate",
    "unreachable",
    "outage",
    # A wrong set-up
    "key",
    "quota",
    "model",
    "over_limit",
    "certificate",
    "no_tools",
    # In no row: a request that the server turned down, and an error that has no status
    "rejected",
    "unknown",
]

# 200 stands for an error in a reply's body that states no status of its own.
_BAD_REQUEST = (200, 400, 413, 422)
_ANY = (None, *range(200, 600))


class ErrorWording(NamedTuple):
    meaning: Meaning
    statuses: Container[int | None]
    pattern: str
    source: str

    def matches(self, status: int | None, said: str) -> bool:
        return status in self.statuses and bool(re.search(self.pattern, said, re.IGNORECASE))


# The first row that matches decides.
# fmt: off
_ERRORS: list[tuple[Meaning, Container[int | None], str, str]] = [
    ("certificate", (None,), r"certificate.verify.failed",
        "Python's ssl; continuedev/continue#341"),
    ("unreachable", (None,), r"^\w*connect", "The names of the SDKs' connection errors"),
    ("unreachable", (503,), r"loading", "llama.cpp; ggml-org/llama.cpp tools/server/README.md"),

    ("over_limit", (413, 429), r"request too large.{0,200}tokens per min",
        "OpenAI and Groq; Aider-AI/aider#1880, continuedev/continue#10218"),
    ("quota", _ANY, r"free allocated quota", "DashScope; QwenLM/qwen-code#1742"),
    ("rate", (200, 429), r"#token-limit", "DashScope; can1357/oh-my-pi#8496"),
    ("quota", _ANY, r"quota.*limit: 0\b", "Gemini; continuedev/continue#12744"),
    ("quota", (429,), r"PerDay", "Gemini; google-gemini/gemini-cli#8437"),
    ("quota", _ANY, r"exceeded its monthly spending cap", "Gemini; openclaw/openclaw#74120"),
    # Gemini words its limits for a minute as OpenAI words a spent quota.
    ("rate", (429,), r"resource_exhausted", "Gemini; google-gemini/gemini-cli#8437"),
    ("quota", _ANY, r"insufficient_quota|exceeded your current quota",
        "OpenAI; Pythagora-io/gpt-pilot#340"),
    ("quota", _ANY, r"billing.hard.limit", "OpenAI; all-in-aigc/aiwallpaper#2"),
    ("quota", _ANY, r"insufficient.(balance|credit)",
        "DeepSeek and OpenRouter; continuedev/continue#11498"),
    ("quota", _ANY, r"credit balance is too low", "Anthropic; anthropics/claude-code#4684"),
    ("quota", _ANY, r"specified (workspace )?api usage limits",
        "Anthropic; anthropics/claude-code#38035"),
    ("quota", _ANY, r"reached your api usage limits|enforced_spend_limit_reached",
        "Anthropic; its page on rate limits"),
    ("quota", _ANY, r"exceeded_current_quota", "Moonshot; 666ghj/BettaFish#524"),
    ("quota", _ANY, r"arrearage", "DashScope; tencentmusic/supersonic#1572"),
    ("quota", (402,), r"", "HTTP"),
    ("rate", (429,), r"", "HTTP"),
    ("rate", (200,), r"rate.?limit", "OpenAI and Anthropic; the types of errors in a stream"),

    ("refusal", (200, 403), r"requires moderation|input was flagged",
        "OpenRouter; fuzz4all/fuzz4all#9"),
    ("refusal", _BAD_REQUEST, r"data_?inspection_?failed", "DashScope; 666ghj/BettaFish#449"),
    ("refusal", _BAD_REQUEST, r"'content_filter'",
        "Azure and Moonshot; stanford-crfm/helm#3327, MoonshotAI/kimi-cli#1002"),
    ("refusal", _BAD_REQUEST, r"'invalid_prompt'", "OpenAI; alan-turing-institute/t0-1#69"),
    ("refusal", (*_BAD_REQUEST, 403), r"content_policy_violation|'(bio|cyber)_policy'",
        "OpenAI; Inspect's model/_openai.py"),
    ("refusal", _BAD_REQUEST, r"content filtering policy",
        "Anthropic; anthropics/claude-code#6195"),
    ("refusal", _BAD_REQUEST, r"content exists risk", "DeepSeek; 666ghj/BettaFish#108"),

    ("key", _ANY, r"api.key (not valid|not found|expired)|api_key_invalid",
        "Gemini; zeroclaw-labs/zeroclaw#194, google-gemini/gemini-cli#25198"),
    ("key", _ANY, r"invalid.(x-)?api.key", "OpenAI and Anthropic; continuedev/continue#10294"),
    ("key", (401, 403), r"", "HTTP"),

    ("no_tools", _ANY, r"requires --enable-auto-tool-choice", "vLLM; langchain4j/langchain4j#3475"),
    ("no_tools", _ANY, r"requires --jinja", "llama.cpp; AstrBotDevs/AstrBot#758"),
    ("no_tools", _ANY, r"does not support tools", "Ollama; ollama/ollama#14795"),
    ("no_tools", _ANY, r"endpoints found that support tool",
        "OpenRouter; evalstate/fast-agent#122"),

    ("no_images", _ANY, r"image input is not supported", "llama.cpp; ggml-org/llama.cpp#15377"),
    ("no_images", _ANY, r"endpoints found that support image", "OpenRouter; aaif-goose/goose#5396"),
    ("no_images", _ANY, r"is not a multimodal model", "vLLM; OpenSecretCloud/opensecret#124"),
    ("no_images", _ANY, r"unknown variant .image_url",
        "DeepSeek; esengine/DeepSeek-Reasonix#7859"),

    ("model", _ANY, r"model_not_found|model \S+ does not exist",
        "OpenAI; abi/screenshot-to-code#459"),
    ("model", _ANY, r"model not exist", "DeepSeek; langbot-app/LangBot#1643"),
    ("model", _ANY, r"not a valid model", "OpenRouter; OpenRouterTeam/openrouter-examples#74"),
    ("model", _ANY, r"model \S+ not found", "Ollama; netease-youdao/QAnything#555"),
    ("model", _ANY, r"unknown model", "Z.AI; lidge-jun/opencodex#41"),
    ("model", (404,), r"", "HTTP"),

    ("overflow", _BAD_REQUEST, r"context[_ ](length|window)",
        "OpenAI, vLLM and SGLang; vllm-project/vllm#20409, QwenLM/Qwen3#1321"),
    ("overflow", _BAD_REQUEST, r"context[_ ]size", "llama.cpp; langchain-ai/openwiki#648"),
    ("overflow", (500,), r"exceed_context_size_error", "llama.cpp; ggml-org/llama.cpp#15780"),
    ("overflow", _BAD_REQUEST, r"maximum model length", "vLLM; unslothai/unsloth#2666"),
    ("overflow", _BAD_REQUEST, r"max_tokens must be at least 1, got",
        "vLLM; vllm-project/vllm#4667"),
    ("overflow", _BAD_REQUEST, r"model token limit", "Moonshot; MoonshotAI/kimi-cli#2011"),
    ("overflow", _BAD_REQUEST, r"prompt is too long", "Anthropic; anthropics/claude-code#12186"),
    ("overflow", _BAD_REQUEST, r"exceed context limit", "Anthropic; anthropics/claude-code#228"),
    ("overflow", _BAD_REQUEST, r"input is too long", "Bedrock; aws-samples/bedrock-chat#95"),
    ("overflow", _BAD_REQUEST, r"range of input length", "DashScope; QwenLM/qwen-code#98"),
    ("overflow", _BAD_REQUEST, r"input token count.{0,40}exceeds",
        "Gemini; google-gemini/gemini-cli#13006"),
    ("overflow", _BAD_REQUEST, r"input length.{0,40}exceeds", "SGLang; sgl-project/sglang#4048"),
    ("overflow", _BAD_REQUEST, r"`inputs` (tokens \+ `max_new_tokens`|must have less)",
        "TGI; web-infra-dev/midscene#315, meta-llama/llama#1103"),
    ("overflow", _BAD_REQUEST, r"maximum prompt length",
        "xAI; earendil-works/pi packages/ai/src/utils/overflow.ts"),

    ("images", (400, 422), r"(?<!view_)image", "vLLM and others; vllm-project/vllm#13513"),
    ("images", (400, 422), r"payload size|request.{0,20}too[_ ]large",
        "Gemini and Anthropic; zylon-ai/private-gpt#2009, anthropics/anthropic-sdk-python#938"),
    ("images", (413,), r"", "HTTP"),
]
# fmt: on
ERRORS = [ErrorWording(*row) for row in _ERRORS]


class ModelEnding(NamedTuple):
    stop_reason: "StopReason"
    source: str


MODEL_ENDINGS = {
    "stop": ModelEnding("stop", "OpenAI's Chat Completions; Gemini"),
    "length": ModelEnding("max_tokens", "OpenAI's Chat Completions"),
    "tool_calls": ModelEnding("tool_calls", "OpenAI's Chat Completions"),
    "function_call": ModelEnding("tool_calls", "OpenAI's Chat Completions"),
    "content_filter": ModelEnding("content_filter", "OpenAI's Chat Completions"),
    "completed": ModelEnding("stop", "OpenAI's Responses"),
    "end_turn": ModelEnding("stop", "Anthropic"),
    "stop_sequence": ModelEnding("stop", "Anthropic"),
    "tool_use": ModelEnding("tool_calls", "Anthropic"),
    "max_tokens": ModelEnding("max_tokens", "Anthropic; Gemini"),
    "refusal": ModelEnding("content_filter", "Anthropic"),
    "malformed_function_call": ModelEnding("stop", "Gemini; googleapis/python-genai types.py"),
    "unexpected_tool_call": ModelEnding("stop", "Gemini; googleapis/python-genai types.py"),
    "eos": ModelEnding("stop", "Together; togethercomputer/together-python types/common.py"),
    "eos_token": ModelEnding("stop", "TGI; huggingface/text-generation-inference types.py"),
    "repetition": ModelEnding("max_tokens", "vLLM, of a model in a loop; v1/engine/__init__.py"),
    "sensitive": ModelEnding("content_filter", "Zhipu; BerriAI/litellm#24373"),
}
"""The ways in which models end a reply, in lower case."""


class CallMark(NamedTuple):
    pattern: str
    """NAME stands for the name of any tool that was offered."""
    source: str


CALL_MARKS = [
    CallMark(r"\[TOOL_CALLS\]\s*NAME\b", "Mistral; vLLM's mistral_tool_parser.py"),
    CallMark(r"<function=NAME>", "Qwen3-Coder; vLLM's parser/qwen3.py"),
    CallMark(r"tool.(sep|call.begin).>NAME\b", "DeepSeek V3; vLLM's deepseekv3_tool_parser.py"),
    CallMark(r'invoke name="NAME"', "DeepSeek V3.2, MiniMax; vLLM's parser/minimax_m2.py"),
    CallMark(r"functions\.NAME:\d", "Kimi K2; vLLM's parser/kimi_k2.py"),
    CallMark(r"<tool_call>NAME\s*<", "GLM; vLLM's parser/glm47_moe.py"),
    CallMark(r"to=functions\.NAME\b", "gpt-oss; vLLM's parser/harmony.py"),
    CallMark(r"call:NAME\{", "Gemma; vLLM's parser/gemma4.py"),
    CallMark(r"\[NAME\(\w+=", "Calls in Python's form; vLLM's pythonic_tool_parser.py"),
]
"""How model families write a call. One that is a JSON object is known without a row."""
