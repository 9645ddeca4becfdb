"""Module discovery for registries, so that adding an item takes one new file."""

import pkgutil
from importlib import import_module
from typing import Any


def collect_declarations(package: str, name: str) -> list[Any]:
    """The value of `name` in each module of a package that has one, in the order of file names."""
    found = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    modules = [import_module(module.name) for module in found]
    return [getattr(module, name) for module in modules if hasattr(module, name)]
