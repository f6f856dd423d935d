"""Trains a small model. Each step is an NVTX range called "step"."""

import argparse

import torch


def train(read_loss: bool) -> float:
    model = torch.nn.Sequential(
        torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1)
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs = torch.randn(512, 256, device="cuda")
    total = torch.zeros((), device="cuda")
    for _ in range(4):
        with torch.cuda.nvtx.range("step"):
            optimizer.zero_grad()
            loss = model(inputs).square().mean()
            loss.backward()
            optimizer.step()
            total += loss.item() if read_loss else loss.detach()
    return float(total)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--read-loss", action="store_true", help="the regression")
    print(f"total loss {train(parser.parse_args().read_loss):.3f}")


if __name__ == "__main__":
    main()
