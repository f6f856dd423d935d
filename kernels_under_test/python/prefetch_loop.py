"""Uploads the next batch while the GPU works on this one, in a range called "epoch"."""

import argparse

import torch
from torch._C._profiler import _ExperimentalConfig


def epoch(batches: list[torch.Tensor], weights: torch.Tensor, uploads: torch.cuda.Stream) -> None:
    compute = torch.cuda.current_stream()
    for batch in batches:
        with torch.cuda.stream(uploads):
            on_gpu = batch.to("cuda", non_blocking=True)
        compute.wait_stream(uploads)
        on_gpu.record_stream(compute)
        torch.mm(on_gpu, weights)
    torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serial", action="store_true", help="the regression: one stream")
    parser.add_argument("--profile", metavar="FILE", help="save a PyTorch profiler trace")
    arguments = parser.parse_args()

    batches = [torch.randn(4096, 2048).pin_memory()] * 12
    weights = torch.randn(2048, 512, device="cuda")
    uploads = torch.cuda.current_stream() if arguments.serial else torch.cuda.Stream()
    epoch(batches, weights, uploads)  # Loads the kernels and fills the allocator's cache.

    if arguments.profile:
        config = _ExperimentalConfig(enable_cuda_sync_events=True)
        with (
            torch.profiler.profile(experimental_config=config) as profile,
            torch.profiler.record_function("epoch"),
        ):
            epoch(batches, weights, uploads)
        profile.export_chrome_trace(arguments.profile)
    else:
        with torch.cuda.nvtx.range("epoch"):
            epoch(batches, weights, uploads)


if __name__ == "__main__":
    main()
