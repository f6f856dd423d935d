"""The reader of Python's frames, which uses each version's own structs."""

import re
import sys
import threading

import pytest

from gpuexpect import _core


def größe():
    yield _core.current_traceback()


def test_frames_have_their_lines_and_end_at_pytest():
    lines = (lambda: next(größe()))().splitlines()
    assert [re.sub(r":\d+ in", " in", line.rpartition("/")[2]) for line in lines[:3]] == [
        'test_frames.py", line 13 in gr\\U000000f6\\U000000dfe',
        'test_frames.py", line 17 in <lambda>',
        'test_frames.py", line 17 in test_frames_have_their_lines_and_end_at_pytest',
    ]
    assert len(lines) == 3


@pytest.mark.skipif(sys.version_info < (3, 11), reason="its code has no columns")
def test_two_calls_on_one_line_differ_and_stay_the_same_in_a_hot_loop():
    seen = {(_core.current_traceback(), _core.current_traceback()) for _ in range(1000)}
    ((first, second),) = seen
    assert first != second


def test_each_thread_has_its_own():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(_core.current_traceback()))
    thread.start()
    thread.join()
    assert "threading.py" in seen[0] and "test_each_thread" not in seen[0]
