"""Runs a kernel three times, each in an NVTX range called "step", and reads the result."""

import cupy


def main() -> None:
    halve = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x / 2", "halve")
    values = cupy.full(1 << 20, 8, dtype=cupy.float32)
    for _ in range(3):
        cupy.cuda.nvtx.RangePush("step")
        halve(values, values)
        cupy.cuda.nvtx.RangePop()
    print(f"result {values[0].get()}")


if __name__ == "__main__":
    main()
