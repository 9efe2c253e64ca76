"""The providers' wire formats, with their rules for schemas and images."""

import base64
import io
import json
import re
from types import MappingProxyType

from PIL import Image


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


def dialect_of(path):
    marks = {"/responses": Responses, "/messages": Anthropic, ":generateContent": Gemini}
    return next((dialect for mark, dialect in marks.items() if mark in path), Chat)()


def schemas_in(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    for each in filter(None, inner):
        yield from schemas_in(each)


class Chat:
    formats = ("PNG", "JPEG", "WEBP", "GIF")
    most_images, most_image_bytes, most_request_bytes = 1500, float("inf"), 512_000_000

    def read(self, body, size_bytes):
        require(size_bytes <= self.most_request_bytes, "Request too large.", 413)
        chat = self.as_chat(body)
        roles = [message["role"] for message in chat["messages"]]
        for before, role in zip([None, *roles], roles, strict=False):
            require(role != "tool" or before in ("assistant", "tool"), "A result has no call.")
        for tool in chat.get("tools", ()):
            if tool["function"].get("type", "function") == "function":  # the others have no schema
                self.check_tool(tool["function"])
        parts = [
            p for m in chat["messages"] if isinstance(m["content"], list) for p in m["content"]
        ]
        addresses = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        require(len(addresses) <= self.most_images, "Too many images.")
        for address in addresses:
            require(len(address) <= self.most_image_bytes, "An image exceeds the maximum size.")
            head = address.partition(",")[2][:200_000].replace("-", "+").replace("_", "/")
            with Image.open(io.BytesIO(base64.b64decode(head))) as image:
                require(image.format in self.formats, f"Unsupported image: {image.format}.")
                require(
                    address.startswith(f"data:image/{image.format.lower()}"), "Wrong image type."
                )
                self.check_image(image, len(addresses))
        return chat

    def as_chat(self, body):
        for message in body["messages"]:
            is_text = isinstance(message.setdefault("content", ""), str | None)
            require(message["role"] == "user" or is_text, "Only a user may send an image.")
        return body

    def check_tool(self, tool):
        require(re.fullmatch(r"[\w-]{1,64}", tool["name"]), "Bad tool name.")
        require(tool["parameters"].get("type") == "object", "A tool takes an object.")
        for schema in schemas_in(tool["parameters"]):
            require(schema.get("type") != "array" or "items" in schema, "An array lacks items.")
            if tool.get("strict"):
                require("default" not in schema, "Strict schemas have no default.")
                if schema.get("type") == "object":
                    require(
                        schema.get("additionalProperties") is False, "Strict objects are closed."
                    )
                    require(
                        set(schema["required"]) == set(schema["properties"]), "Not all required."
                    )

    def check_image(self, image, count):
        require(not getattr(image, "is_animated", False), "An image must be still.")

    def error(self, error):
        return {"error": {"message": error.message, "type": error.code, "code": error.code}}

    def write(self, reply, turn, body):
        message = {"role": "assistant", "content": reply.text}
        if reply.calls:
            message["tool_calls"] = [
                {
                    "id": id_,
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(a)},
                }
                for id_, name, a in numbered(reply, turn)
            ]
        finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {
                "prompt_tokens": 100,
                "completion_tokens": 10,
                "total_tokens": 110,
                "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
            },
        } | reply.changes


def numbered(reply, turn):
    return [
        (f"call_{turn}_{n}", name, arguments) for n, (name, arguments) in enumerate(reply.calls)
    ]


def text_part(text):
    return {"type": "text", "text": text}


def image_part(address):
    return {"type": "image_url", "image_url": {"url": address}}


class Responses(Chat):
    roles = MappingProxyType(
        dict.fromkeys(("function_call", "custom_tool_call"), "assistant")
        | dict.fromkeys(("function_call_output", "custom_tool_call_output"), "tool")
    )

    def as_chat(self, body):
        messages = []
        for item in body["input"]:
            role = self.roles.get(item.get("type"))
            content = item.get("content") or item.get("output") or ""
            if not isinstance(content, str):
                content = [
                    image_part(part["image_url"])
                    if "image_url" in part
                    else text_part(part["text"])
                    for part in content
                ]
            message = {"role": role or item["role"], "content": content}
            if not (messages and message["role"] == messages[-1]["role"] == "assistant"):
                messages.append(message)
        return {
            "messages": messages,
            "tools": [{"function": tool} for tool in body.get("tools", ())],
        }

    def write(self, reply, turn, body):
        calls = [
            {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": name}
            | {"arguments": json.dumps(arguments), "status": "completed"}
            for id_, name, arguments in numbered(reply, turn)
        ]
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": body["model"],
            "status": "completed",
            "output": [said | {"content": [text]}] * bool(reply.text) + calls,
            "tools": [],
            "tool_choice": "auto",
            "usage": {
                "input_tokens": 100,
                "output_tokens": 10,
                "total_tokens": 110,
                "input_tokens_details": {"cached_tokens": reply.cached_tokens},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        } | reply.changes


class Anthropic(Chat):
    most_images, most_image_bytes, most_request_bytes = 100, 10 << 20, 32_000_000

    def as_chat(self, body):
        messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
        for message in body["messages"]:
            blocks = self._blocks(message["content"])
            results = [block for block in blocks if block["type"] == "tool_result"]
            require(blocks[: len(results)] == results, "Results must come first.")
            messages += [{"role": "tool", "content": self._parts(r["content"])} for r in results]
            if others := blocks[len(results) :]:
                messages.append({"role": message["role"], "content": self._parts(others)})
        tools = [
            {"name": tool["name"], "parameters": tool.get("input_schema", {"type": "object"})}
            for tool in body.get("tools", ())
        ]
        return {"messages": messages, "tools": [{"function": tool} for tool in tools]}

    def _blocks(self, content):
        return [text_part(content)] if isinstance(content, str) else content

    def _parts(self, content):
        return [
            image_part("data:{media_type};base64,{data}".format(**block["source"]))
            if block["type"] == "image"
            else text_part(block.get("text", ""))
            for block in self._blocks(content)
        ]

    def check_image(self, image, count):
        require(
            max(image.size) <= (2000 if count > 20 else 8000), "Image dimensions exceed the max."
        )

    def error(self, error):
        return {"type": "error", "error": {"type": error.code or "error", "message": error.message}}

    def write(self, reply, turn, body):
        blocks = [
            {"type": "tool_use", "id": id_, "name": name, "input": arguments}
            for id_, name, arguments in numbered(reply, turn)
        ]
        blocks[:0] = [{"type": "text", "text": reply.text}] * bool(reply.text)
        ending = "tool_use" if reply.calls else "end_turn"
        usage = {"input_tokens": 100 - reply.cached_tokens, "output_tokens": 10}
        usage["cache_read_input_tokens"] = reply.cached_tokens
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        message |= {"content": blocks, "stop_reason": ending, "usage": usage} | reply.changes
        ending, usage = message["stop_reason"], message["usage"]
        if not body.get("stream"):
            return message
        events = [("message_start", {"message": message | {"content": [], "stop_reason": None}})]
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events += [
                ("content_block_start", {"index": index, "content_block": block | empty}),
                ("content_block_delta", {"index": index, "delta": delta}),
                ("content_block_stop", {"index": index}),
            ]
        events.append(("message_delta", {"delta": {"stop_reason": ending}, "usage": usage}))
        return "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"
            for kind, data in [*events, ("message_stop", {})]
        )


class Gemini(Chat):
    formats = ("PNG", "JPEG", "WEBP")
    most_images, most_image_bytes, most_request_bytes = 900, 7_000_000, 100_000_000

    def as_chat(self, body):
        parts = body.get("systemInstruction", {}).get("parts", ())
        messages = [{"role": "system", "content": "".join(p["text"] for p in parts)}] * bool(parts)
        for turn in body["contents"]:
            results = [
                part["functionResponse"] for part in turn["parts"] if "functionResponse" in part
            ]
            for result in results:
                text = text_part(str(result["response"].get("output")))
                messages.append({"role": "tool", "content": [text, *self._parts(result)]})
            role = "assistant" if turn["role"] == "model" else "user"
            if self._parts(turn) or not results:
                messages.append({"role": role, "content": self._parts(turn)})
        declared = [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
        require(not any("parameters" in each for each in declared), "Only a subset of OpenAPI.")
        schemas = [d.get("parametersJsonSchema") or d["parameters_json_schema"] for d in declared]
        tools = [
            {"name": d["name"], "parameters": s} for d, s in zip(declared, schemas, strict=True)
        ]
        return {"messages": messages, "tools": [{"function": tool} for tool in tools]}

    def _parts(self, holder):
        parts = []
        for part in holder.get("parts", ()):
            if blob := part.get("inlineData") or part.get("inline_data"):
                kind = blob.get("mimeType") or blob["mime_type"]
                parts.append(image_part(f"data:{kind};base64,{blob['data']}"))
            elif "text" in part:
                parts.append(text_part(part["text"]))
        return parts

    def error(self, error):
        return {"error": {"code": error.status, "message": error.message, "status": error.code}}

    def write(self, reply, turn, body):
        parts = [{"functionCall": {"name": name, "args": args}} for name, args in reply.calls]
        parts[:0] = [{"text": reply.text}] * bool(reply.text)
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": 100,
                "candidatesTokenCount": 10,
                "totalTokenCount": 110,
                "cachedContentTokenCount": reply.cached_tokens,
            },
        } | reply.changes
