import pytest

from support.engine import with_table
from support.shop import shop


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The shop, judged from a table."""
    with_table(monkeypatch)
    return shop(tmp_path)
