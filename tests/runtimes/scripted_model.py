"""A model on loopback that follows a script, in the wire formats of all three clients.

It proves what reaches a model and what a client does with a call, not that a real model obeys.
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Say(NamedTuple):
    """End the turn."""

    text: str


class Shell(NamedTuple):
    command: str


class Write(NamedTuple):
    """Write a whole file with the client's own editing tool."""

    path: object
    text: str = "edited\n"


class Mcp(NamedTuple):
    """Call a tool of the `ensemble` server."""

    tool: str
    arguments: dict


class Call(NamedTuple):
    """Call any tool. Text as `arguments` is a free-form call, as Codex's `apply_patch` takes."""

    tool: str
    arguments: object
    namespace: str = ""


class Request:
    """What a client sent to the model."""

    def __init__(self, body):
        self.body = body
        self.text = "\n".join(_strings(body))
        self.tools = [tool.get("name", "") for tool in body.get("tools", ())]
        self.conversation = "\n".join(_strings(body.get("input") or body["messages"]))

    @property
    def runtime(self):
        if "input" in self.body:
            return "codex"
        return "claude" if {"Read", "Bash"} & set(self.tools) else "pi"

    @property
    def results(self):
        """The text of each tool result so far."""
        if self.runtime == "codex":
            found = [i["output"] for i in self.body["input"] if "_output" in i.get("type", "")]
        else:
            blocks = (b for m in self.body["messages"] for b in m["content"] if isinstance(b, dict))
            found = [block["content"] for block in blocks if block["type"] == "tool_result"]
        return ["\n".join(_strings(result)) for result in found]


class Script:
    """Steps to take, one for each request. A step may be a function from the request to a step."""

    def __init__(self, when, steps):
        self.when = when
        self.steps = list(steps)
        self.requests = []

    @property
    def last(self):
        return self.requests[-1]


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def script(self, *steps, when=""):
        """Answer the conversations that hold the text `when`. The newest such script is used."""
        self.scripts.insert(0, Script(when, steps))
        return self.scripts[0]

    def answer(self, request):
        # Clients also ask for titles and summaries, on the side.
        if not request.tools or (request.body.get("text") or {}).get("format"):
            return Say("aside")
        script = next((one for one in self.scripts if one.when in request.text), Script("", ()))
        script.requests.append(request)
        step = script.steps.pop(0) if script.steps else Say("finished")
        return step(request) if callable(step) else step

    def handle_error(self, request, client_address):
        """A client that is interrupted hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        step = _in_dialect(self.server.answer(request), request.runtime)
        events = _responses(step) if request.runtime == "codex" else _messages(step, request)
        stream = "".join(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
            for kind, fields in events
        ).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)

    def log_message(self, *_):
        pass


def _in_dialect(step, runtime):
    match step, runtime:
        case Shell(command), "codex":
            return Call("exec_command", {"cmd": command, "login": False})
        case Shell(command), _:
            return Call("Bash" if runtime == "claude" else "bash", {"command": command})
        case Write(path, text), "codex":
            lines = "".join(f"+{line}\n" for line in text.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
            return Call("apply_patch", patch)
        case Write(path, text), "claude":
            return Call("Write", {"file_path": str(path), "content": text})
        case Write(path, text), "pi":
            return Call("write", {"path": str(path), "content": text})
        case Mcp(tool, arguments), "codex":
            return Call(tool, arguments, "mcp__ensemble")
        case Mcp(tool, arguments), _:
            return Call(f"mcp__ensemble__{tool}", arguments)
    return step


def _messages(step, request):
    if isinstance(step, Say):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    else:
        block = {"type": "tool_use", "id": _id("toolu"), "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "content": []}
    reason = "end_turn" if isinstance(step, Say) else "tool_use"
    return [
        ("message_start", {"message": message | {"model": request.body["model"], "usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": reason}, "usage": usage}),
        ("message_stop", {}),
    ]


def _responses(step):
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text}]
        item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
    else:
        item = {"call_id": _id("call"), "name": step.tool}
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
        item |= {"namespace": step.namespace} if step.namespace else {}
    response = {"response": {"id": _id("resp")}}
    return [
        ("response.created", response),
        ("response.output_item.done", {"item": item}),
        ("response.completed", response),
    ]


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
