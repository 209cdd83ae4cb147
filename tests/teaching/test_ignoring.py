import lived_in
from support import shared


def test_eight_ignored_kinds_silence_themselves_and_neither_knocks_nor_phones(yamnet):
    alerting = lived_in.ignored(shared("data"))
    assert (alerting["knock"] + alerting["phone"]) / 2 >= 0.9
    assert alerting["knock"] >= 0.85  # an ignored door is much like one
    assert alerting["ignored"] <= 0.2
