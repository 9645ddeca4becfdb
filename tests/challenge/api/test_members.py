import pytest

from challenge.usecases.people import accounts
from tests.support.challenges import make_client


def post_join(user, **form):
    return make_client(user).post("/api/v1/challenges/toy/join", form)


@pytest.fixture
def user(db):
    return accounts.get_or_create_user("ann")


def test_join_requires_accepted_rules_and_is_idempotent(toy, user):
    assert post_join(user).status_code == 422
    assert not user.memberships.exists()
    for _ in range(2):
        assert post_join(user, accept_rules=True).json() == {"challenge": "toy", "joined": True}
    assert user.memberships.get().accepted_rules == toy.challenge.fingerprints.latest("id").rules


def test_join_reports_pending_approval(toy, user):
    toy.update_settings(access={"join": "approval"})
    assert post_join(user, accept_rules=True).json()["joined"] is False


def test_private_challenge_is_hidden_without_its_code(toy, user):
    toy.update_settings(access={"private": True})
    assert post_join(user, accept_rules=True, code="WRONG").status_code == 404
    code = toy.challenge.join_code.lower()
    assert post_join(user, accept_rules=True, code=code).json()["joined"] is True
