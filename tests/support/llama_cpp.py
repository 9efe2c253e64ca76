"""llama.cpp's server with SmolLM2-360M, converted from the hub's weights."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from earthrecord.support.files import whole_file
from support.command import eventually

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
TEMPLATE_WITH_TOOLS = Path(__file__).with_name("chatml_with_tools.jinja")


def convert(source, target):
    """Write the model in the folder `source` as a GGUF file with 8-bit weights."""
    import gguf

    config = json.loads((source / "config.json").read_text())
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    with whole_file(target) as draft:
        writer = gguf.GGUFWriter(draft, "llama")
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(heads)
        writer.add_head_count_kv(key_heads)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(config["rope_theta"])
        _add_tokenizer(writer, source, config)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
        for name, weights in _tensors(source / "model.safetensors"):
            if "q_proj" in name:
                weights = _interleave_heads(weights, heads)
            elif "k_proj" in name:
                weights = _interleave_heads(weights, key_heads)
            kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
            new_name = names.get_name(name, try_suffixes=[".weight"])
            writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def _add_tokenizer(writer, source, config):
    from gguf import TokenType

    tokenizer = json.loads((source / "tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(
        json.loads((source / "tokenizer_config.json").read_text())["chat_template"]
    )


def _tensors(path):
    """The file holds bfloat16, which is the upper half of a float32."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    for name, entry in json.loads(content[8:start]).items():
        if name != "__metadata__":
            assert entry["dtype"] == "BF16"
            first, last = entry["data_offsets"]
            halves = np.frombuffer(content[start + first : start + last], "<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def _interleave_heads(weights, heads):
    """llama.cpp rotates neighbouring rows of a head, where the hub's layout pairs its halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


@contextmanager
def serving(log, *, context, flags=()):
    """Yield the address of a server on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ["EARTHRECORD_TEST_LLAMA_SERVER"], "--jinja", "--seed", "1", "--temp", "0"]
    command += ["--model", os.environ["EARTHRECORD_TEST_GGUF"]]
    command += ["--ctx-size", str(context), "--parallel", "1", "--alias", "smollm2", "--offline"]
    # So small a model may never stop by itself, and on a CPU flash attention is the slower way.
    command += ["--n-predict", "48", "--flash-attn", "off"]
    command += ["--host", "127.0.0.1", "--port", str(port), *flags]

    def is_ready():
        assert server.poll() is None, log.read_text()
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
            return True
        return False

    with log.open("a") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            eventually(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


if __name__ == "__main__":
    from huggingface_hub import snapshot_download

    files = ["config.json", "tokenizer*.json", "model.safetensors"]
    convert(Path(snapshot_download(REPOSITORY, allow_patterns=files)), Path(sys.argv[1]))
