import pytest

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import times


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("0s", 0), ("1h30m", 5400), (" 1H 30 min ", 5400), ("2 days", 172_800), ("1 week", 604_800)],
)
def test_a_duration_as_people_type_it(typed, seconds):
    assert times.duration(typed) == seconds


@pytest.mark.parametrize(
    "typed", ["", "30", "m", "m5", "1 5m", "1.5h", "-1h", "1h30", "2 months", "٣h"]
)
def test_what_is_not_a_duration(typed):
    with pytest.raises(InvalidInput, match=r"is not a duration$"):
        times.duration(typed)


def test_a_duration_has_a_limit():
    with pytest.raises(InvalidInput, match="over the limit of ten years"):
        times.duration("600w")
