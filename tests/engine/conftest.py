import pytest

from support.shop import shop


@pytest.fixture
def root(tmp_path, table):
    """The shop, judged from a table."""
    return shop(tmp_path)
