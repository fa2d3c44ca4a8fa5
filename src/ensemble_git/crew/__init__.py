"""Starting agents. An adapter: work travels as ordinary requests, and process details are local."""
