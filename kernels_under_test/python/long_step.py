"""Runs a step of many launches, in an NVTX range called "step", with a backward pass at its end."""

import argparse

import torch


def read_gradient(gradient: torch.Tensor) -> None:
    gradient.sum().item()


def run(launches: int, read_in_backward: bool) -> None:
    weights = torch.ones(8, device="cuda", requires_grad=True)
    total = torch.zeros(8, device="cuda")
    if read_in_backward:
        weights.register_hook(read_gradient)
    for count in (1, launches):
        with torch.cuda.nvtx.range("step"):
            weights.grad = None
            for _ in range(count):
                total.add_(1)
            (weights * total).sum().backward()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("launches", type=int)
    parser.add_argument("--read-in-backward", action="store_true", help="the regression")
    arguments = parser.parse_args()
    run(arguments.launches, arguments.read_in_backward)


if __name__ == "__main__":
    main()
