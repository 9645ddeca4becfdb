"""Django's SMTP backend, extended to report when a retry could deliver a message twice."""

import smtplib

from django.core.mail.backends import smtp


class UnconfirmedDeliveryError(smtplib.SMTPException):
    """The connection was lost during DATA, so the server may have accepted the message."""


class _Connection(smtplib.SMTP):
    def data(self, msg: bytes | str) -> tuple[int, bytes]:  # type: ignore[override]
        try:
            return super().data(msg)
        except smtplib.SMTPServerDisconnected as error:
            raise UnconfirmedDeliveryError(str(error)) from error


class _SSLConnection(_Connection, smtplib.SMTP_SSL):
    pass


class EmailBackend(smtp.EmailBackend):
    @property
    def connection_class(self) -> type[smtplib.SMTP]:
        return _SSLConnection if self.use_ssl else _Connection
