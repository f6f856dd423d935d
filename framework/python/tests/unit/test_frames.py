"""The reader of Python's frames, which uses each version's own structs."""

import threading

from gpuexpect import _core


def größe():
    yield _core.current_traceback()


def test_frames_have_their_lines_and_end_at_pytest():
    lines = (lambda: next(größe()))().splitlines()
    assert [line.rpartition("/")[2] for line in lines[:3]] == [
        'test_frames.py", line 9 in gr\\U000000f6\\U000000dfe',
        'test_frames.py", line 13 in <lambda>',
        'test_frames.py", line 13 in test_frames_have_their_lines_and_end_at_pytest',
    ]
    assert len(lines) == 3


def test_each_thread_has_its_own():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(_core.current_traceback()))
    thread.start()
    thread.join()
    assert "threading.py" in seen[0] and "test_each_thread" not in seen[0]
