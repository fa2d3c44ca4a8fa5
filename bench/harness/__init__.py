"""What a topic uses: the run, its checkouts, and the rows that it reports."""

from bench.harness.checkout import Checkout
from bench.harness.rows import Row, at_least, at_most
from bench.harness.run import Bench, Case
from bench.harness.timing import Action

__all__ = ["Action", "Bench", "Case", "Checkout", "Row", "at_least", "at_most"]
