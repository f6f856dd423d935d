"""The fixture, with real libraries."""

import inspect
import os
import signal

import pytest
import workloads

import gpuexpect as ge


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


def here(offset):
    """A line that is so far below the caller's."""
    return f"test_recording.py:{inspect.stack()[1].lineno + offset}"


@pytest.mark.parametrize("workload", workloads.ALL)
def test_step_never_waits(gpu, workload):
    run = gpu.record(workload(), warmup=3)
    run.assert_async()
    assert 0 < run.kernel_time() <= run.span()


def test_item_in_a_backward_hook_fails_with_its_line(gpu):
    line = here(3)

    def log_norm(gradient):
        gradient.norm().item()

    run = gpu.record(workloads.gpt2(hook=log_norm), passes=1)
    message = rf"(?s){line} in test_item_\w+\.log_norm\(\).*backward pass.*\.item\(\)"
    with pytest.raises(AssertionError, match=message):
        run.assert_async()
    run.assert_async(allow=[ge.Allow.inside("log_norm", times=1)])
    run.assert_async(allow=[ge.Allow.file("*/test_recording.py")])


def test_wait_in_pytorchs_own_backward_function_is_named(gpu, torch):
    values = torch.ones(64, device="cuda", requires_grad=True)
    chosen = values.masked_select(values > 0).sum()
    product = values.prod()
    with pytest.raises(AssertionError, match="inside ProdBackward0"):
        gpu.record(lambda: (chosen + product).backward(retain_graph=True)).assert_async()


def test_wait_of_jax_is_found(gpu):
    step = workloads.jax_step()
    with pytest.raises(AssertionError, match="waits"):
        gpu.record(lambda: float(step()), passes=1).assert_async()


def test_wait_of_cupy_has_its_line(gpu):
    step = workloads.cupy_arrays()
    with pytest.raises(AssertionError, match=here(1)):
        gpu.record(lambda: step().get(), passes=1).assert_async()


def test_full_queue_is_no_failure_and_hides_no_wait(gpu, torch):
    step = workloads.launches(3000)
    run = gpu.record(step, passes=1)
    run.assert_async()
    assert run.count(ge.kernels()) == 3000
    with gpu.no_waits():
        step()
    with pytest.raises(AssertionError, match="wait_stream"), gpu.no_waits():
        step()
        torch.cuda.synchronize()


def test_no_waits_runs_its_block_once(gpu, torch):
    values = torch.zeros(4, device="cuda").add_(1)
    with gpu.no_waits():
        values.add_(1)
    with pytest.raises(AssertionError, match=here(1)), gpu.no_waits():
        values.cpu()
    assert values.tolist() == [2] * 4


@pytest.mark.timed
def test_lost_overlap_is_explained(gpu):
    gpu.record(workloads.prefetching()).assert_overlap(ge.copies(), ge.kernels(), at_least=0.8)
    run = gpu.record(workloads.prefetching(waits_for_compute=True))
    with pytest.raises(AssertionError, match=r"(?s)overlap of copies\(\).*workloads.py:"):
        run.assert_overlap(ge.copies(), ge.kernels(), at_least=0.8)


def test_selectors_take_streams_and_ranges(gpu, torch):
    side, values = torch.cuda.Stream(), torch.zeros(2, 64, device="cuda")

    def step():
        side.wait_stream(torch.cuda.current_stream())
        values[0].add_(1)
        with torch.cuda.stream(side), torch.cuda.nvtx.range("side"):
            values[1].mul_(2)

    run = gpu.record(step, passes=0)
    assert run.count(ge.kernels().on(side)) == run.inside("side").count(ge.kernels()) == 1
    run.assert_independent(ge.kernels().on(0), ge.kernels().on(side.cuda_stream))
    with pytest.raises(AssertionError, match="Record an event"):
        run.assert_forks_from_and_joins(torch.cuda.current_stream())
    with pytest.raises(ge.CannotJudge, match="max_memory_allocated"):
        run.assert_peak_memory(at_most=1)


def test_memory_that_comes_from_cuda_itself_is_judged(gpu):
    runtime = pytest.importorskip("cupy").cuda.runtime
    step, blocks = workloads.cupy_kernel(), []
    run = gpu.record(lambda: (blocks.append(runtime.malloc(4096)), step()), passes=1)
    run.assert_peak_memory(at_least=4096, at_most=4096)
    with pytest.raises(AssertionError, match="test_recording.py:"):
        run.assert_no_leaks()
    for check in run.assert_pool_growth, run.assert_gpu_page_faults, run.assert_migrated_bytes:
        check(at_most=0)
        with pytest.raises(AssertionError, match="is at least 1"):
            check(at_least=1)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_exception_or_ctrl_c_leaves_no_stream_held(gpu, torch, error):
    values = torch.zeros(4, device="cuda").add_(1)

    def body():
        values.add_(1)
        if error is KeyboardInterrupt:
            os.kill(os.getpid(), signal.SIGINT)
        raise ValueError

    with pytest.raises(error):
        gpu.record(body, once=True)
    with pytest.raises(error), gpu.no_waits():
        body()
    assert torch.cuda.current_stream().query()
    assert values.tolist() == [3] * 4
    gpu.record(lambda: values.add_(1), passes=1).assert_async()


def test_delaying_a_stream_shows_a_missing_wait(gpu, torch):
    streams = torch.cuda.Stream(), torch.cuda.Stream()
    values = torch.zeros(4, device="cuda")

    def is_right(waits):
        with torch.cuda.stream(streams[0]):
            values.fill_(1)
        if waits:
            streams[1].wait_stream(streams[0])
        with torch.cuda.stream(streams[1]):
            return values.sum().item() == 4

    survives = ge.experimental.assert_survives_every_delay
    survives(gpu, lambda: is_right(True), before_each=values.zero_)
    with pytest.raises(AssertionError, match="held back"):
        survives(gpu, lambda: is_right(False), before_each=values.zero_)


@pytest.mark.timed
def test_counters(gpu):
    options = ge.experimental.Options(counters=True)
    run = gpu.record(workloads.cupy_kernel(100), passes=0, experimental=options)
    ge.experimental.assert_instructions(run, ge.kernels(), at_least=100 << 16)
    with pytest.raises(AssertionError, match="instruction count"):
        ge.experimental.assert_instructions(run, ge.kernels(), at_most=1)
