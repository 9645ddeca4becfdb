from client.errors import InputError


class ScoringError(InputError):
    """Predictions cannot be scored or ranked with the given options."""
