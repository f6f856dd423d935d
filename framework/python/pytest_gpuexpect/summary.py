"""The end of pytest's output. Its notes travel on the reports, so that they come from xdist too."""

from collections import Counter, defaultdict
from typing import Any

import pytest

# The kinds of note. These have a title, under which each text gets a line.
NOTEWORTHY = "Baselines to look at:"
UNUSED = "Baselines that no test uses. Delete them:"
PAGE = "Reports of failures:"
OWN_PROCESS = "Run again in a process of its own, with no audit and no search for races:"
REMARK = ""
# These are added up.
VERDICT = "verdict"
RACES = "races"
# A command to GitHub Actions.
ANNOTATION = "annotation"

_KEY = "gpuexpect"
_OF_RUN = pytest.StashKey[list[tuple[str, str]]]()
_FOUND = pytest.StashKey[dict[str | None, str]]()


def notes_of(report: pytest.TestReport) -> list[tuple[str, str]]:
    notes: list[tuple[str, str]] = vars(report).setdefault("gpuexpect_notes", [])
    return notes


def fail_for_good(item: pytest.Item, report: pytest.TestReport, found: str | None) -> None:
    """For what the audit or the search for races has found, if anything. It fails a rerun too, in
    which a cache or a shared fixture may keep the same code from running."""
    by_phase = item.stash.setdefault(_FOUND, {})
    if found:
        by_phase[report.when] = found
    if not (message := by_phase.get(report.when)):
        return
    # A test that has failed by itself keeps its own message first.
    if report.failed or hasattr(report, "wasxfail"):
        report.sections.append(("gpuexpect", message))
    else:
        report.outcome, report.longrepr = "failed", message


def note_for_run(config: pytest.Config, kind: str, text: str) -> None:
    """For a note that belongs to no test. A worker must make it before its run ends."""
    output = getattr(config, "workeroutput", None)
    notes = config.stash.setdefault(_OF_RUN, []) if output is None else output.setdefault(_KEY, [])
    notes.append((kind, text))


class Summary:
    def __init__(self) -> None:
        self._notes: defaultdict[str, list[str]] = defaultdict(list)
        # By test. Of one that is run again, only the last run counts.
        self._of_last_run: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)

    def _add(self, notes: list[tuple[str, str]]) -> None:
        for kind, text in notes:
            self._notes[kind].append(text)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup" and getattr(report, "rerun", 0) > 0:
            self._of_last_run.pop(report.nodeid, None)
        for kind, text in getattr(report, "gpuexpect_notes", []):
            if kind in (VERDICT, UNUSED, ANNOTATION):
                self._of_last_run[report.nodeid].append((kind, text))
            else:
                self._notes[kind].append(text)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:  # noqa: ANN401 - xdist's class is private.
        self._add(getattr(node, "workeroutput", {}).get(_KEY, []))

    def _gather(self, config: pytest.Config) -> None:
        for notes in [*self._of_last_run.values(), config.stash.get(_OF_RUN, [])]:
            self._add(notes)
            notes.clear()

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        """An annotation must begin a line, so it waits until the progress marks have ended."""
        self._gather(config)
        terminal = config.pluginmanager.get_plugin("terminalreporter")
        if terminal and not hasattr(config, "workerinput"):
            for line in dict.fromkeys(self._notes[ANNOTATION]):
                terminal.write_line(line)

    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter", config: pytest.Config
    ) -> None:
        self._gather(config)
        if not self._notes.keys() - {ANNOTATION}:
            return
        terminalreporter.section("gpuexpect")
        if verdicts := Counter(self._notes[VERDICT]):
            counts = (f"{count} {word}" for word, count in verdicts.most_common())
            terminalreporter.line("Baselines: " + ", ".join(counts))
        if judged := self._notes[RACES]:
            terminalreporter.line(f"Looked for races in {sum(map(int, judged))} GPU operations")
        for title in (NOTEWORTHY, UNUSED, PAGE, OWN_PROCESS, REMARK):
            texts = dict.fromkeys(self._notes[title])
            if texts and title:
                terminalreporter.line(title)
            for text in texts:
                for line in text.splitlines():
                    terminalreporter.line("  " * bool(title) + line)
