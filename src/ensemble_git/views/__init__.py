"""For people: the terminal dashboard and the HTML report. Neither writes to the ledger."""
