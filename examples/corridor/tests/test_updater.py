import pytest
from corridor.updater import UpdateError, Updater, version_label


def test_a_version_has_a_label():
    assert version_label(2) == "v2"


def test_the_right_answer_lets_the_flash_be_erased():
    updater = Updater()
    updater.unlock(updater.connect() ^ 0x5A)
    updater.erase(2)
    assert updater.state == "writing"


def test_a_wrong_answer_is_refused():
    updater = Updater()
    updater.connect()
    with pytest.raises(UpdateError, match="wrong answer"):
        updater.unlock(0)


def test_steps_cannot_be_skipped():
    with pytest.raises(UpdateError, match="offline, not unlocked"):
        Updater().erase(2)
