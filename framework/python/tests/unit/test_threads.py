"""On a free-threaded Python these threads really run at once."""

import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpuexpect as ge
from gpuexpect import _core


def test_threads_share_a_recording(checkout):
    run = ge.load(checkout / "recordings/pipeline_pageable_output.json")

    def judge(_):
        with pytest.raises(AssertionError) as failure:
            run.assert_async()
        return str(failure.value), run.span(), _core.current_traceback().splitlines()[0]

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(judge, range(200))) == {judge(0)}
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()
