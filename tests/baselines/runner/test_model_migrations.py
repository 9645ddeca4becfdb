from pkgutil import resolve_name

import pytest

from baselines.runner.model_migrations import RENAMED


def test_every_renamed_path_resolves():
    """The fixtures in tests/upgrade reference only some of the paths."""
    pytest.importorskip("torch")
    for path in RENAMED.values():
        assert callable(resolve_name(f"baselines.{path}"))
