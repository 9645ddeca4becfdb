from tests.live.conftest import page, site
from tests.support.mail_and_sso import inbox, provider

__all__ = ["inbox", "page", "provider", "site"]
