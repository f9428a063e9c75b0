"""A stand-in ACP agent that answers at once, so that what is timed is its client.

The prompt has a job and a count, such as `chunks 100`. JOBS lists them.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from itertools import pairwise

SESSION = "instant"
CHUNKS_PER_WRITE = 250


def encode(**message: object) -> str:
    return json.dumps({"jsonrpc": "2.0", **message}) + "\n"


def send(lines: str) -> None:
    sys.stdout.write(lines)
    sys.stdout.flush()


def chunk(text: str) -> str:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    return encode(method="session/update", params={"sessionId": SESSION, "update": update})


def send_chunks(count: int) -> None:
    """Numbers the chunks, so that a lost or misplaced one shows."""
    before, after = chunk("NUMBER,").split("NUMBER")
    for first in range(0, count, CHUNKS_PER_WRITE):
        numbers = [str(number).zfill(7) for number in range(first, min(first + CHUNKS_PER_WRITE, count))]
        send(before + (after + before).join(numbers) + after)


# No two requests are alike, so a client gains nothing by remembering its answers.
def edit(number: int) -> dict[str, object]:
    path = os.path.abspath(f"src/file{number}.txt")
    return {"title": "Edit a file", "kind": "edit", "locations": [{"path": path}]}


def command(number: int) -> dict[str, object]:
    line = f"cargo test case{number}"
    return {"title": line, "kind": "execute", "rawInput": {"command": line}}


def ask(calls: list[dict[str, object]]) -> None:
    """Asks permission for each call in turn, and reports the answers and the round trips as its reply."""
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    allowed = 0
    round_trips_ms = []
    for number, call in enumerate(calls):
        params = {"sessionId": SESSION, "toolCall": {"toolCallId": f"call{number}", **call}, "options": options}
        request = encode(id=number, method="session/request_permission", params=params)
        start = time.perf_counter()
        send(request)
        answer = sys.stdin.readline()
        round_trips_ms.append((time.perf_counter() - start) * 1000)
        allowed += json.loads(answer)["result"]["outcome"].get("optionId") == "allow_once"
    send(chunk(json.dumps({"allowed": allowed, "roundTripsMs": round_trips_ms})))


def hold(milliseconds: int) -> None:
    """Between pauses for the caller to start waiting, asks for what no policy allows. The request says when."""
    send(chunk("Holding.\n"))
    time.sleep(milliseconds / 1000)
    line = f"git push {time.time() * 1000:.3f}"
    ask([{"title": line, "kind": "execute", "rawInput": {"command": line}}])
    time.sleep(milliseconds / 1000)


def write_files(count: int) -> None:
    os.makedirs("made", exist_ok=True)
    for number in range(count):
        with open(f"made/{number}.txt", "w") as file:
            file.write(f"File {number}, at {time.time()}\n")


def report_reads(count: int) -> None:
    """Unlike chunks, these cannot be joined, and each is judged."""
    for number in range(count):
        call = {**edit(number), "kind": "read", "toolCallId": f"call{number}", "status": "completed"}
        update = {"sessionUpdate": "tool_call", **call}
        sys.stdout.write(encode(method="session/update", params={"sessionId": SESSION, "update": update}))


JOBS: dict[str, Callable[[int], None]] = {
    "chunks": send_chunks,
    "edits": lambda count: ask([edit(number) for number in range(count)]),
    "commands": lambda count: ask([command(number) for number in range(count)]),
    "holds": hold,
    "files": write_files,
    "reads": report_reads,
}


def work(prompt: str) -> None:
    words = prompt.split()
    job, count = next((job, count) for job, count in pairwise(words) if job in JOBS and count.isdigit())
    JOBS[job](int(count))


def serve() -> None:
    for line in sys.stdin:
        match json.loads(line):
            case {"id": request, "method": "initialize"}:
                send(encode(id=request, result={"protocolVersion": 1, "agentCapabilities": {}}))
            case {"id": request, "method": "session/new"}:
                send(encode(id=request, result={"sessionId": SESSION}))
            case {"id": request, "method": "session/prompt", "params": params}:
                work(params["prompt"][0]["text"])
                send(encode(id=request, result={"stopReason": "end_turn"}))
            case {"id": request, "method": _}:
                send(encode(id=request, error={"code": -32601, "message": "Method not found"}))


serve()
