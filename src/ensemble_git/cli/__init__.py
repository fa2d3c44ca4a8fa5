"""The command line: a thin layer over `Ledger`, with a module for each topic."""
