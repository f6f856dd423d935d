"""The lock of xdist's workers. Each Turns here stands for one."""

from concurrent.futures import ThreadPoolExecutor, wait

from pytest_gpuexpect.turns import Turns


def test_a_recording_waits_for_running_tests_and_new_ones_wait_for_it(tmp_path):
    running, recording = Turns(tmp_path), Turns(tmp_path)
    running.share()
    recording.share()
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(recording.take)
        was_kept_waiting = not wait([turn], timeout=0.1).done
        running.release()
        turn.result()
        next_test = threads.submit(running.share)
        kept_it_waiting = not wait([next_test], timeout=0.1).done
        recording.release()
    assert was_kept_waiting and kept_it_waiting


def test_workers_with_other_gpus_do_not_wait(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    first = Turns(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    first.take()
    with ThreadPoolExecutor() as threads:
        went_on = wait([threads.submit(Turns(tmp_path).take)], timeout=60).done
        first.release()
    assert went_on
