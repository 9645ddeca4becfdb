import pytest

from tests.support.wizard import make_creator_client


@pytest.fixture
def creator(db):
    return make_creator_client()
