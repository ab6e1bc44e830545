from lending.holds import HoldQueue


def test_the_first_to_join_is_first():
    assert HoldQueue().join("Ada") == 1
