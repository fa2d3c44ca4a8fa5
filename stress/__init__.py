"""Many processes, random kills and git's upkeep against one ledger, judged from outside."""
