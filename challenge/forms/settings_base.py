"""The base form for a settings section. It posts its original values, to detect conflicts."""

from typing import Any

from django import forms
from django.core import signing
from django.http import QueryDict

from challenge.errors import InvalidRequestError
from challenge.models import Challenge
from challenge.usecases.challenges.configuration import Values, get_sections
from client.errors import InputError


class SectionForm(forms.Form):
    section: str

    def __init__(self, challenge: Challenge, data: QueryDict | None) -> None:
        self.challenge = challenge
        self.salt = f"{challenge.pk} {self.section}"
        try:
            self.original: Values = (
                self.get_current_values()
                if data is None
                else signing.loads(data.get("seen", ""), salt=self.salt)
            )
        except signing.BadSignature:
            raise InvalidRequestError("This form is out of date. Open its page again.") from None
        super().__init__(data, initial=dict(self.original))

    def get_current_values(self) -> Values:
        return get_sections(self.challenge)[self.section]

    def get_submitted_values(self) -> Values:
        return {key: self.normalize_text(key, value) for key, value in self.cleaned_data.items()}

    @property
    def signed(self) -> str:
        return signing.dumps(self.original, salt=self.salt, compress=True)

    def normalize_text(self, key: str, value: Any) -> Any:
        """Return the original value if `value` differs only in line endings or trimming."""
        original = self.original.get(key)
        if not isinstance(value, str):
            return value
        if isinstance(original, str) and value.splitlines() == original.strip().splitlines():
            return original
        return value.replace("\r\n", "\n")


def add_settings_errors(form: forms.Form, error: InputError) -> None:
    """Attach each schema error to its field, without the file name and the settings key."""
    for problem in error.problems:
        key, _, message = problem.message.partition(": ")
        if problem.file != "challenge.toml" or not message:
            form.add_error(None, str(problem))
        else:
            name = key.rpartition(".")[2]
            form.add_error(name if name in form.fields else None, message)
