from client.errors import InputError


class DatasetError(InputError):
    """A dataset cannot be built with the given options."""
