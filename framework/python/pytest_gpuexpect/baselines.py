"""Where each test's baselines are, and which files no test uses."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pytest

from gpuexpect import _core

from . import options, selection


class Place(NamedTuple):
    folder: Path
    suite: str
    name: str

    @property
    def test_part(self) -> str | None:
        return _core.test_part_of(_core.baseline_file_name(self.suite, self.name))

    @property
    def in_lower_case(self) -> "Place":
        return Place(self.folder, self.suite.lower(), self.name.lower())


def _one_folder(config: pytest.Config) -> Path | None:
    if folder := os.environ.get("GPUEXPECT_BASELINES"):
        return config.invocation_params.dir / folder
    named = config.getini("gpuexpect_baselines")
    return options.path_setting(config, "gpuexpect_baselines") if named else None


def place_of(item: pytest.Item) -> Place:
    name = "/".join(selection.names_below_file(item))
    if folder := _one_folder(item.config):
        return Place(folder, os.path.relpath(item.path.with_suffix(""), item.config.rootpath), name)
    return Place(item.path.parent / "baselines", item.path.stem, name)


class Files:
    """The baselines that there are as the run begins."""

    def __init__(self, config: pytest.Config, items: Iterable[pytest.Item]) -> None:
        self._config = config
        self._places = {item: place_of(item) for item in items}
        self._spellings = Counter(place.in_lower_case for place in set(self._places.values()))
        self._by_test: defaultdict[tuple[Path, str | None], list[Path]] = defaultdict(list)
        for folder in {place.folder for place in self._places.values()}:
            for file in sorted(folder.glob("*.json")):
                self._by_test[folder, _core.test_part_of(file.name)].append(file)

    def of(self, item: pytest.Item) -> list[Path]:
        place = self._places.get(item) if self._by_test else None
        return self._by_test.get((place.folder, place.test_part), []) if place else []

    def has_namesake(self, item: pytest.Item) -> bool:
        """Whether another test's name differs from its own only in letter case."""
        return self._spellings[place_of(item).in_lower_case] > 1

    def of_no_test(self) -> list[Path]:
        """A file that was collected only in part, or not at all, may still have the test."""
        option = self._config.option
        in_part = any("::" in argument for argument in self._config.args) or (
            getattr(option, "lf", False) or option.gpuexpect_only
        )
        whole = set() if in_part else {place[:2] for place in self._places.values()}
        claimed = {file for item in self._places for file in self.of(item)}
        return [
            file
            for (folder, test_part), files in self._by_test.items()
            for file in files
            if test_part and file not in claimed and self._has_no_test(file, folder, whole)
        ]

    def _has_no_test(self, file: Path, folder: Path, whole: set[tuple[Path, str]]) -> bool:
        suite = _core.title_of_baseline(file.name).partition(".")[0]
        top = self._config.rootpath if _one_folder(self._config) else folder.parent
        source = top / f"{suite}.py"
        # Any other may be a GoogleTest program's.
        is_pythons = any(map(source.match, self._config.getini("python_files")))
        return (folder, suite) in whole or (is_pythons and not source.exists())
