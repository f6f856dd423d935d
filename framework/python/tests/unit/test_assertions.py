"""Each assertion holds and fails on a recording from a real GPU."""

from datetime import timedelta

import pytest

import gpuexpect as ge

UPLOADS, KERNELS, DOWNLOADS = ge.copies("h2d"), ge.kernels("scale*"), ge.copies("d2h")


@pytest.fixture
def run(checkout):
    return ge.load(checkout / "recordings/pipeline.json")


@pytest.fixture
def waiting(checkout):
    return ge.load(checkout / "recordings/pipeline_pageable_output.json")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, [KERNELS]) for name in ["count", "concurrency", "registers", "local_memory"]),
        *((name, [KERNELS]) for name in ["shared_memory", "grid_size", "block_size"]),
        *((name, []) for name in ["launch_latency", "queue_time", "kernel_time", "span"]),
        ("copy_throughput", []),
        ("count", [ge.calls("cudaMemcpy*")]),
        ("overlap", [ge.copies(), KERNELS]),
        ("start_latency", [ge.operations()]),
        ("theoretical_occupancy", [KERNELS]),
    ],
)
def test_bounds(run, name, arguments):
    check = getattr(run, f"assert_{name}")
    check(*arguments, at_least=0, at_most=1e9)
    with pytest.raises(AssertionError, match="is at least"):
        check(*arguments, at_least=1e9)
    with pytest.raises(AssertionError, match="is at most"):
        check(*arguments, at_most=-1)


@pytest.mark.parametrize("bounds", [{}, {"at_least": 2, "at_most": 1}])
def test_bounds_that_say_nothing_are_refused(run, bounds):
    with pytest.raises(ge.Error, match="at_least"):
        run.assert_span(**bounds)


def test_times_are_seconds_or_timedeltas(run):
    span = run.span()
    assert 1e-4 < span < 1e-1
    run.assert_span(at_least=span * 0.99, at_most=timedelta(seconds=span * 1.01))
    with pytest.raises(AssertionError, match="at most 20 us"):
        run.assert_span(at_most=20e-6)


def test_order(run):
    run.assert_happens_before_pairwise(UPLOADS, KERNELS)
    run.assert_happens_before(UPLOADS.nth(0), DOWNLOADS)
    run.assert_independent(UPLOADS.nth(3), DOWNLOADS.nth(0))
    with pytest.raises(
        AssertionError, match=r'copies\("h2d"\) ordered before kernels\("scale\*"\)'
    ):
        run.assert_happens_before(UPLOADS, KERNELS)
    with pytest.raises(AssertionError, match=r"\[i-1\]"):
        run.assert_happens_before_pairwise(UPLOADS, KERNELS, offset=-1)
    with pytest.raises(AssertionError, match="they are ordered"):
        run.assert_independent(UPLOADS, KERNELS)
    with pytest.raises(AssertionError, match="forked from"):
        run.assert_forks_from_and_joins("upload")


def test_waits_and_allowances(run, waiting):
    run.assert_async()
    with pytest.raises(AssertionError, match=r"waits 8 times:\s+.*chunked_pipeline.cu:\d+"):
        waiting.assert_async()
    assert {(wait.kind, wait.call) for wait in waiting.waits()} == {
        ("pageable copy", "cudaMemcpyAsync")
    }
    for allow in ge.Allow.call("cudaMemcpy*"), ge.Allow.inside("Enqueue"), ge.Allow.file("*.cu"):
        waiting.assert_async(allow=[allow])
    waiting.assert_async(allow=[ge.Allow.kind("pageable copy", times=8)])
    with pytest.raises(AssertionError, match="beyond that waits once"):
        waiting.assert_async(allow=[ge.Allow.first_use(), ge.Allow.file("*.cu", times=7)])


def test_never_gives_pythons_advice(run, waiting):
    run.assert_never(ge.pageable_copies())
    with pytest.raises(AssertionError, match=r"(?s)has no pageable_copies\(\).*pin_memory"):
        waiting.assert_never(ge.pageable_copies())


def test_missing_evidence_is_no_assertion_error(run, checkout):
    assert not issubclass(ge.CannotJudge, AssertionError)
    with pytest.raises(ge.CannotJudge, match=r'kernels\("absent"\)'):
        run.assert_kernel_time(ge.kernels("absent"), at_most=1)
    with pytest.raises(ge.CannotJudge, match="sizes of allocations"):
        ge.load(checkout / "framework/tests/formats/trace_v3.json").assert_no_leaks()
    with pytest.raises(ge.CannotJudge, match="counters=True"):
        ge.experimental.assert_dram_bytes(run, KERNELS, at_most=1)


def test_selectors(run):
    assert run.count(ge.kernels("!scale*")) == run.count(ge.kernels()) - run.count(KERNELS) == 4
    assert run.count(ge.collectives()) == 0
    assert repr(ge.collectives().inside("step")) == 'collectives().inside("step")'
    assert run.count(ge.copies().on("download")) == run.count(DOWNLOADS) == 8
    assert run.operations(KERNELS)[0].location.file.endswith("chunked_pipeline.cu")

    class Stream:
        cuda_stream = 0x10

    assert repr(ge.memsets().on(Stream()).inside("a", 1)) == 'memsets().on(0x10).inside("a", 1)'
    with pytest.raises(TypeError, match="give a stream"):
        ge.kernels().on(1.5)
    with pytest.raises(ValueError, match="h2d"):
        ge.copies("up")


def test_saved_recording_reads_back_and_a_bad_file_is_named(run, tmp_path):
    run.save(tmp_path / "größe.json")
    assert ge.load(tmp_path / "größe.json").span() == run.span()
    (tmp_path / "bad.json").write_text("{")
    with pytest.raises(ge.Error, match="bad.json"):
        ge.load(tmp_path / "bad.json")
