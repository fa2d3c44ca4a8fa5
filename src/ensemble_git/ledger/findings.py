"""What `doctor` reports."""

from typing import NamedTuple

PASS, INFO, WARN, FAIL = "pass", "info", "warn", "fail"


class Finding(NamedTuple):
    name: str
    status: str
    message: str
    hint: str = ""
    details: object = None
    fixed: bool = False
