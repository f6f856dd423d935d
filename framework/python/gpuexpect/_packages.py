"""Which installed packages are the user's own code, whose lines get the blame."""

import importlib.util
import os
from collections.abc import Iterable

from . import _core


def folders_of(package: str) -> list[str]:
    """Where a top-level package would be imported from. It imports nothing."""
    spec = importlib.util.find_spec(package)
    return list(spec.submodule_search_locations or []) if spec else []


def count_as_users(packages: Iterable[str]) -> None:
    folders = [folder + os.sep for package in packages for folder in folders_of(package)]
    _core.set_package_folders(os.path.dirname(__file__) + os.sep, folders)
