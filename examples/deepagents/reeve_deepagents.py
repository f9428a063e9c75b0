"""Serves a Deep Agent over ACP. The entry point of deepagents-acp has no shell, never asks, and forgets its sessions."""

import argparse
import asyncio
from pathlib import Path
from typing import Any

from acp import run_agent
from acp.schema import SessionMode, SessionModeState
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, LocalShellBackend, StateBackend
from deepagents_acp.server import AgentServerACP, AgentSessionContext
from langchain.agents.middleware import InterruptOnConfig, TodoListMiddleware
from langchain.agents.middleware.types import ToolCallRequest
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

DEFAULT_MODEL = "openai:gpt-5.2"
MODES = [SessionMode(id="ask", name="Ask before edits, commands and plans"), SessionMode(id="auto", name="Never ask")]

# These two must agree with `writable` and `settings.own_paths` in Reeve's profile.
SESSIONS = Path.home() / ".local/state/reeve-deepagents/sessions.sqlite"
OWN_PATHS = ("/memories/", "/conversation_history/", "/large_tool_results/")


def touches_workspace(request: ToolCallRequest) -> bool:
    """The agent's own paths are kept with its session, so there is nothing to ask about them."""
    return not str(request.tool_call["args"].get("file_path")).startswith(OWN_PATHS)


def approvals() -> dict[str, bool | InterruptOnConfig]:
    on_files = InterruptOnConfig(allowed_decisions=["approve", "reject"], when=touches_workspace)
    return {"write_file": on_files, "edit_file": on_files, "delete": on_files, "execute": True, "write_todos": True}


async def serve(models: list[str]) -> None:
    SESSIONS.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncSqliteSaver.from_conn_string(str(SESSIONS)) as sessions:

        def build(session: AgentSessionContext) -> Any:
            workspace = LocalShellBackend(root_dir=session.cwd, virtual_mode=True, inherit_env=True)
            return create_deep_agent(
                # A session that is being loaded has no model yet.
                model=session.model or models[0],
                backend=CompositeBackend(default=workspace, routes=dict.fromkeys(OWN_PATHS, StateBackend())),
                middleware=[TodoListMiddleware()],
                interrupt_on=None if session.mode == "auto" else approvals(),
                checkpointer=sessions,
            )

        modes = SessionModeState(current_mode_id="ask", available_modes=MODES)
        offered = [{"value": model, "name": model} for model in models]
        # It leaves out the protocol's optional methods, which their types do not allow for.
        server = AgentServerACP(build, modes=modes, models=offered, load_sessions=True)  # type: ignore[abstract]
        await run_agent(server)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=[DEFAULT_MODEL],
        metavar="PROVIDER:MODEL",
        help=f"the models to offer, of which the first is the default (default: {DEFAULT_MODEL})",
    )
    asyncio.run(serve(parser.parse_args().models))


if __name__ == "__main__":
    main()
