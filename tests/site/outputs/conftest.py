import pytest

from support.receivers import receiver


@pytest.fixture
def webhook():
    with receiver() as server:
        yield server
