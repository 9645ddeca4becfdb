import logging

from challenge.serving.logs import RedactingFormatter
from challenge.usecases.people import accounts


def test_credential_urls_are_redacted_from_log(db):
    user = accounts.ensure_operator()
    for path in (
        accounts.build_login_path(user),
        accounts.build_password_reset_path(user),
        "/c/a/enrol/f00d/",
    ):
        record = logging.makeLogRecord({"msg": "Internal Server Error: %s", "args": (path,)})
        assert path.split("/")[-2] not in RedactingFormatter().format(record)
