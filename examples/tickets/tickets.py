"""A policy in Python: every commit message, and every TODO that a task adds, names a ticket."""

import json
import re

import wit
from componentize_py_types import Err
from wit.imports.reeve.plugin_v0_1.judgement import (
    Change,
    Decision,
    Detail,
    Part,
    Part_Command,
    Protection,
    Size,
    Task,
    Verdict,
)

ABSTAIN = Verdict(Decision.ABSTAIN, "", "")
TODO = re.compile(r"\b(TODO|FIXME)\b")


@wit.guest
class Tickets(wit.WorldExports):
    # Each call gets a new object, so what must last is kept on the class.
    project: str
    ticket: re.Pattern[str]

    def configure(self, task: Task, settings: str) -> list[Protection]:
        project = json.loads(settings).get("project")
        if not isinstance(project, str):
            raise Err('it needs the prefix of your tickets, such as `settings = { project = "ENG" }`')
        Tickets.project, Tickets.ticket = project, re.compile(rf"\b{re.escape(project)}-\d+")
        return []

    def judge_task(self, model: str | None) -> Verdict:
        return ABSTAIN

    def judge_parts(self, parts: list[Part]) -> list[Verdict]:
        return [self.judge_part(part) for part in parts]

    def begin_review(self, size: Size) -> Detail:
        return Detail.LINES

    def judge_changes(self, changes: list[Change]) -> list[Verdict]:
        return [self.judge_change(change) for change in changes]

    def judge_part(self, part: Part) -> Verdict:
        if not isinstance(part, Part_Command) or part.value.words[:2] != ["git", "commit"]:
            return ABSTAIN
        if self.ticket.search(part.value.text):
            return ABSTAIN
        return Verdict(Decision.DENY, "commit", f"Name a ticket, such as {self.project}-123, in `-m`.")

    def judge_change(self, change: Change) -> Verdict:
        if change.lines is None:
            return Verdict(Decision.ASK, "unread", "This change could not be searched for TODOs.")
        for line in change.lines.added:
            if TODO.search(line.text) and not self.ticket.search(line.text):
                reason = f"Line {line.number} leaves work undone. Do it, or name a ticket such as {self.project}-123."
                return Verdict(Decision.DENY, "todo", reason)
        return ABSTAIN
