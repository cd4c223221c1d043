"""A short form of tests/published/test_long_soak.py."""

from soak import Soak


def test_no_valid_request_is_lost_among_bad_ones(serve, gearshift, root):
    soak = Soak(gearshift, root)
    with serve(*soak.arguments) as server:
        soak.run(server, rounds=2)
    assert set(soak.outcomes) == {"right", "overload", "page", "hang-up", "malformed"}
    assert soak.outcomes["right"] > soak.outcomes.total() / 2
