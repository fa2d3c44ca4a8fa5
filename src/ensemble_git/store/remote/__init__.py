"""A remote as the ledger's arbiter. None of this is imported while the ledger is local."""
