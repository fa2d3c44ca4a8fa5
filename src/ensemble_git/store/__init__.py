"""The branch: transactions, events as commits, history, the view, the remote and packing."""
