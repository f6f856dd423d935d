# Runs the GPU tests on a self-hosted runner with the label "gpu".
name: GPU

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gpu-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # A fork's code must not run on our own machines.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 45
    env:
      GPUEXPECT_REQUIRE_GPU: "1"
    steps:
      - uses: actions/checkout@v7
      - run: scripts/setup
      - name: Check the machine
        run: |
          build/bin/gpuexpect doctor
          build/bin/gpuexpect gpus >build/gpus.json
      - name: Test, one test on each GPU at a time
        env:
          GPUEXPECT_REPORTS: ${{ github.workspace }}/build/reports
        run: scripts/test --label-regex "gpu|races" --resource-spec-file "$PWD/build/gpus.json"
      - name: Benchmark
        if: ${{ !cancelled() }}
        run: |
          mkdir -p build/reports
          build/bin/suite_benchmarks --benchmark_out=build/reports/benchmarks.json
      # To store them: gh run download RUN --pattern 'candidates-*' --dir DIR && gpuexpect accept --from DIR
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: candidates-${{ runner.name }}-${{ github.run_attempt }}
          path: build/gpuexpect-candidates/
          if-no-files-found: ignore
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports-${{ runner.name }}-${{ github.run_attempt }}
          path: build/reports/
