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
processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(NAME, dtype="float32")


def complete(request):
    parts = request["messages"][-1]["content"]
    addresses = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    images = [Image.open(io.BytesIO(base64.b64decode(a.partition(",")[2]))) for a in addresses]
    content = [part if part["type"] == "text" else {"type": "image"} for part in parts]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = processor(text=prompt, images=images, return_tensors="pt")
    read, most = inputs["input_ids"].shape[1], request.get("max_tokens") or 512
    written = model.generate(**inputs, max_new_tokens=most, do_sample=False)[0, read:]
    message = {"role": "assistant", "content": processor.decode(written, skip_special_tokens=True)}
    ending = "length" if len(written) == most else "stop"
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": NAME,
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": len(written),
            "total_tokens": read + len(written),
        },
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(complete(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)


HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
