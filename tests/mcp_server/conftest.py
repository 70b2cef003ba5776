import pytest

from tests.mail.talk import channel_with


@pytest.fixture
def channel(home):
    return channel_with(home, "ada", "bob")
