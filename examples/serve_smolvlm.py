"""A small vision model behind the Chat Completions protocol, on this machine's processor.

Needs torch, transformers, pillow and num2words. With it running:
    export LOCAL_BASE_URL=http://127.0.0.1:8000/v1 LOCAL_API_KEY=none
    earthrecord suite run bigearthnet-txt --model openai-api/local/smolvlm --max-samples 1
"""

import base64
import io
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

NAME = "HuggingFaceTB/SmolVLM-256M-Instruct"


def read_image(data_url):
    _, _, encoded = data_url.partition(",")
    return Image.open(io.BytesIO(base64.b64decode(encoded)))


def complete(request, processor, model):
    """Answer the last message of a Chat Completions request."""
    content, images = [], []
    for part in request["messages"][-1]["content"]:
        if part["type"] == "image_url":
            images.append(read_image(part["image_url"]["url"]))
            content.append({"type": "image"})
        else:
            content.append(part)
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = processor(text=prompt, images=images, return_tensors="pt")
    prompt_tokens = inputs["input_ids"].shape[1]
    max_tokens = request.get("max_tokens") or 512
    tokens = model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
    written = tokens[0, prompt_tokens:]
    message = {"role": "assistant", "content": processor.decode(written, skip_special_tokens=True)}
    ending = "length" if len(written) == max_tokens else "stop"
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": NAME,
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": len(written),
            "total_tokens": prompt_tokens + len(written),
        },
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(complete(request, self.server.processor, self.server.model)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)


def main():
    processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(NAME, dtype="float32")
    server = HTTPServer(("127.0.0.1", 8000), Handler)
    server.processor = processor
    server.model = model
    server.serve_forever()


if __name__ == "__main__":
    main()
