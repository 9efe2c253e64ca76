# The twelve models of the published leaderboard. `earthrecord run --model` takes a `name` from
# here, or any Inspect model name.
models:
  - name: GPT-6 Sol
    model: openai/gpt-6-sol
    model_args: {responses_api: true}
  - name: GPT-6 Astra
    model: openai/gpt-6-astra
    model_args: {responses_api: true}
  - name: GPT-6 Luna
    model: openai/gpt-6-luna
    model_args: {responses_api: true}
  - name: GPT-6.1 Sol
    model: openai/gpt-6.1-sol
    model_args: {responses_api: true}
  - name: GPT-6.1 Terra
    model: openai/gpt-6.1-terra
    model_args: {responses_api: true}
  - name: Opus 5.5
    model: anthropic/claude-opus-5-5
  - name: Sonnet 5.5
    model: anthropic/claude-sonnet-5-5
    reasoning_effort: medium
  - name: Haiku 5.5
    model: anthropic/claude-haiku-5-5
    reasoning_effort: medium
  - name: Gemini 3 Flash
    model: google/gemini-3-flash-preview
  - name: DeepSeek Flash
    model: openai-api/deepseek/deepseek-flash
    reasoning_effort: medium
  - name: Kimi K2.5
    model: openai-api/moonshot/kimi-k2.5
    reasoning_effort: medium
  - name: Qwen 3.7 Flash
    model: openai-api/dashscope/qwen3.7-flash
    reasoning_effort: medium
