# Builds, lints and runs the tests that need no GPU.
name: Hosted

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: hosted-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: CUDA ${{ matrix.cuda }}
    runs-on: ubuntu-24.04
    # Debian has the clang-tidy that can read CUDA 13's headers.
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        cuda: ["12.9", "13.0"]
    steps:
      - name: Install what the actions need
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      # Without this step, scripts/setup installs CUDA 13.0.
      - name: Install CUDA 12
        if: matrix.cuda == '12.9'
        run: |
          micromamba create -y -q -p /opt/cuda -c conda-forge cuda-version=12.9 cuda-nvcc \
            cuda-cudart-static cuda-cupti-dev cuda-nvtx-dev libcublas-dev libcufft-dev
          {
            echo "CUDA_HOME=/opt/cuda"
            echo "CUDAHOSTCXX=/usr/bin/g++"
          } >>"$GITHUB_ENV"
      - run: scripts/setup -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
      - run: scripts/lint
        if: matrix.cuda == '13.0'
      - run: scripts/install-test-tools
      - run: scripts/test
      - run: scripts/check-adoption packaged fetched without_toolkit
      # The package depends on NVIDIA's CUPTI for CUDA 13.
      - run: scripts/check-adoption pip
        if: matrix.cuda == '13.0'
      - run: scripts/sanitize
        if: matrix.cuda == '13.0'
