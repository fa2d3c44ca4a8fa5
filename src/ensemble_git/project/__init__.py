"""The user's repository: discovery, identity, changed paths, merge forecasts and git hooks."""
