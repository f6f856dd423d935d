"""Whether one side of a comparison has imported code in place of its own checkout's.

Both sides would then run the same code, and no change could show.
"""

import importlib.metadata
import json
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlparse

from gpuexpect import _packages

# How many folders below a checkout the search for its packages goes. Data can lie much deeper.
_DEEPEST = 4
_NEVER_COMPARED = {"gpuexpect", "pytest_gpuexpect", "__main__"}


class Imports:
    def __init__(self, checkout: Path, other: Path, named_packages: Iterable[str]) -> None:
        self._checkout, self._other = checkout.resolve(), other.resolve()
        self._named = list(named_packages)
        self._standard = Path(sysconfig.get_path("stdlib")).resolve()
        # Either checkout may hold an environment, or the other checkout.
        self._roots = {self._checkout, self._other, self._standard}
        self._roots |= {
            folder for path in sys.path if _is_installed(folder := Path(path).resolve())
        }
        self._sources = _importable_names(self._checkout, self._other)
        self._built_from = _folders_installed_from()
        self._seen: set[str] = set()

    def new_fault(self) -> str | None:
        """About the modules that have been imported since the last call."""
        for package in self._named:
            for folder in map(Path, _packages.folders_of(package)):
                if self._root_of(folder.resolve()) != self._checkout:
                    return _fault(package, folder)
        from_elsewhere: dict[str, dict[Path, Path]] = defaultdict(dict)
        for name, file in self._new_modules():
            package = name.partition(".")[0]
            root = self._root_of(file)
            if root == self._checkout or package in _NEVER_COMPARED:
                continue
            if root == self._other or self._is_built_from_other(self._built_from.get(file)):
                return _fault(package, file)
            depth = name.count(".") + (2 if file.stem == "__init__" else 1)
            if root != self._standard and file.suffix == ".py":
                from_elsewhere[package][Path(*file.parts[-depth:])] = file
        for package, files in from_elsewhere.items():
            if any(_is_a_version(folder, files) for folder in self._sources.get(package, [])):
                return _fault(package, min(files.values(), key=lambda file: len(file.parts)))
        return None

    def _new_modules(self) -> Iterable[tuple[str, Path]]:
        for name, module in sys.modules.copy().items():
            if name not in self._seen and isinstance(file := _file_of(module), str):
                self._seen.add(name)
                if os.path.isabs(file):
                    yield name, Path(file).resolve()

    def _root_of(self, path: Path) -> Path | None:
        return next((folder for folder in (path, *path.parents) if folder in self._roots), None)

    def _is_built_from_other(self, source: Path | None) -> bool:
        return source is not None and self._root_of(source) == self._other != self._checkout


def _fault(package: str, file: Path) -> str:
    return (
        f"{package} is imported from elsewhere, and not from this checkout. Build it in place, and "
        f"name its parent folder in pytest's pythonpath setting. It is at {file}"
    )


def _file_of(module: object) -> object:
    """Asking a lazy module for an attribute would load it."""
    try:
        return object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None


def _is_installed(folder: Path) -> bool:
    return any(folder.glob("*.dist-info/RECORD"))


def _is_a_version(folder: Path, imported: dict[Path, Path]) -> bool:
    """A namesake, such as a folder of examples for a library, lacks most of its files."""
    twins = [
        (folder / path).resolve() != file
        for path, file in imported.items()
        if (folder / path).is_file()
    ]
    return any(twins) and 2 * len(twins) >= len(imported)


def _importable_names(checkout: Path, other: Path) -> dict[str, list[Path]]:
    """For each name, the folders of the checkout that would provide it if they were on the path."""
    providers: dict[str, list[Path]] = defaultdict(list)
    for top, folders, files in os.walk(checkout):
        here = Path(top)
        is_foreign = here == other or ".git" in folders + files or _is_installed(here)
        if here != checkout and (is_foreign or {"__init__.py", "pyvenv.cfg"} & set(files)):
            folders.clear()
            continue
        for name in [*folders, *(file[:-3] for file in files if file.endswith(".py"))]:
            providers[name].append(here)
        goes_on = len(here.parts) - len(checkout.parts) < _DEEPEST
        folders[:] = [name for name in folders if goes_on and not name.startswith(".")]
    return providers


def _folders_installed_from() -> dict[Path, Path]:
    """For each file that `pip install FOLDER` has made, that folder."""
    folders = {}
    for distribution in importlib.metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "dir_info" not in origin:
            continue
        folder = Path(unquote(urlparse(origin["url"]).path)).resolve()
        for file in distribution.files or []:
            # An editable install's own Python files only redirect imports, and always run.
            if file.suffix != ".py" or not origin["dir_info"].get("editable"):
                folders[Path(file.locate()).resolve()] = folder
    return folders
