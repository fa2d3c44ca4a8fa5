"""`mcp`."""

from ensemble_git.cli.extras import needing
from ensemble_git.cli.session import Session, command


@command()
def mcp(session: Session) -> None:
    """Serve the ledger to an agent over MCP, on stdin and stdout.

    The agent's runtime starts this; `ensemble setup` tells it how. It may be started before
    `ensemble init`.

    \b
    claude mcp add ensemble -- ensemble mcp
    codex mcp add ensemble -- ensemble mcp
    """
    with needing("mcp", "ensemble mcp"):
        from ensemble_git.runtimes.mcp.server import serve

    serve(lambda: session.ledger)
