"""`mcp`."""

import click

from ensemble_git.cli.extras import needing
from ensemble_git.cli.session import Session, command


@command()
@click.option("--crew", is_flag=True, help="Also let the agent start and steer other agents.")
def mcp(session: Session, crew: bool) -> None:
    """Serve the ledger to an agent over MCP, on stdin and stdout.

    The agent's runtime starts this; `ensemble setup` tells it how. It may be started before
    `ensemble init`.

    \b
    claude mcp add ensemble -- ensemble mcp
    codex mcp add ensemble -- ensemble mcp
    """
    with needing("mcp", "ensemble mcp"):
        from ensemble_git.runtimes.mcp.server import serve

    if crew:
        from ensemble_git.crew.tools import TOOLS

    serve(lambda: session.ledger, TOOLS if crew else ())
