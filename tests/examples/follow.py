"""Follows a Markdown page as a reader would, in one shell, from the current directory.

In a `console` block, a line after `$ ` is a command. It must succeed, unless it ends with `# exits with N`. Each line
under it must be a line of its output, with `…` for any text. Any other block whose first line is a comment that holds
only a path is written to that path.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Step:
    title: str
    command: str
    status: int
    lines: list[str]


def steps(page: str) -> Iterator[Step]:
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL):
        if language == "console":
            for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                command, *lines = entry.splitlines()
                status = re.search(r"# exits with (\d+)$", command)
                yield Step(command, command, int(status[1]) if status else 0, lines)
        elif file := re.match(r"(?:#|//) (\S+\.\w+)\n", block):
            yield Step(f"(write {file[1]})", f"printf %s {shlex.quote(block)} >{shlex.quote(file[1])}", 0, [])


def problem(step: Step, status: int, output: str) -> str | None:
    if status != step.status:
        return f"it exited with {status}, not {step.status}"
    for line in step.lines:
        if not re.search(f"^{'.*'.join(map(re.escape, line.split('…')))}$", output, re.MULTILINE):
            return f"it did not print: {line}"
    return None


def follow(page: Path) -> None:
    all_steps = list(steps(page.read_text(encoding="utf-8")))
    if not all_steps:
        sys.exit(f"{page} has no commands")
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(["bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as shell,
    ):
        assert shell.stdin and shell.stdout
        for step in all_steps:
            start = time.monotonic()
            print(
                f"{{ {step.command}\n}} </dev/null >{shlex.quote(log.name)} 2>&1; echo $?", file=shell.stdin, flush=True
            )
            status = int(shell.stdout.readline())
            output = Path(log.name).read_text(encoding="utf-8", errors="replace")
            print(f"{time.monotonic() - start:5.1f} s  {step.title}", flush=True)
            if failure := problem(step, status, output):
                sys.exit(f"{output}\n{page}: `{step.title}`: {failure}")
            if os.environ.get("VERBOSE"):
                print(output)


if __name__ == "__main__":
    follow(Path(sys.argv[1]))
