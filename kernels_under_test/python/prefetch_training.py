"""Trains a small transformer while a second stream uploads the next batch."""

import argparse
import time

import torch


def upload(batch: torch.Tensor, uploads: torch.cuda.Stream) -> torch.Tensor:
    with torch.cuda.stream(uploads):
        return batch.to("cuda", non_blocking=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=["right", "no-wait-stream", "no-record-stream"])
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--batch", type=int, default=16)
    arguments = parser.parse_args()

    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(arguments.batch, 128, 256).pin_memory()
    compute = torch.cuda.current_stream()
    uploads = torch.cuda.Stream()

    def train(steps: int) -> None:
        upcoming = upload(batch, uploads)
        for _ in range(steps):
            if arguments.form != "no-wait-stream":
                compute.wait_stream(uploads)
            if arguments.form != "no-record-stream":
                upcoming.record_stream(compute)
            inputs = upcoming
            upcoming = upload(batch, uploads)
            model(inputs).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()

    train(1)  # Loads the kernels.
    start = time.perf_counter()
    train(arguments.steps)
    step_ms = 1000 * (time.perf_counter() - start) / arguments.steps
    free, total = torch.cuda.mem_get_info()
    print(f"{step_ms:.2f} ms a step, {(total - free) >> 20} MiB in use")


if __name__ == "__main__":
    main()
