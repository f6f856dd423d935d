"""Kernels of about 0.1 ms, whose work changes with `amount` while their code and grid do not."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rounds"])
def planted_arithmetic(data, rounds):
    places = data + tl.program_id(0) * 1024 + tl.arange(0, 1024)
    values = tl.load(places)
    for _ in range(rounds):
        values = values * 0.5 + 1.0
    tl.store(places, values)


@triton.jit(do_not_specialize=["rounds"])
def planted_sweep(data, rounds):
    places = data + tl.program_id(0) * 1024 + tl.arange(0, 1024)
    for _ in range(rounds):
        tl.store(places, tl.load(places) + 1.0)
        places += tl.num_programs(0) * 1024


def arithmetic(amount):
    data = torch.ones(1 << 21)

    def launch():
        planted_arithmetic[(2048,)](data, round(2000 * amount))

    return launch


def sweep(amount):
    data = torch.ones(66 << 20)

    def launch():
        planted_sweep[(1024,)](data, round(60 * amount))

    return launch


def nothing(_amount):
    return lambda: None
