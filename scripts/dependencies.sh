# shellcheck shell=bash
# Functions that install what is missing, on Debian and Ubuntu. Source it from the top of the checkout.

install_packages() {
  (($# > 0)) || return 0
  # apt-get fails while another is running, so scripts that run side by side take turns.
  local as_root=(flock "${BASH_SOURCE[0]}" env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  echo "Installing $*"
  if [[ -z $(find .deps/apt-updated -mmin -60 2>/dev/null) ]]; then
    "${as_root[@]}" apt-get update -qq
    mkdir -p .deps && touch .deps/apt-updated
  fi
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@"
}

# Each argument is COMMAND:PACKAGE.
need_commands() {
  local entry missing=()
  for entry in "$@"; do
    command -v "${entry%:*}" >/dev/null || missing+=("${entry#*:}")
  done
  install_packages "${missing[@]}"
}

# Each argument is HEADER:PACKAGE.
need_headers() {
  local entry missing=()
  for entry in "$@"; do
    g++ -x c++ -E -include "${entry%:*}" /dev/null &>/dev/null || missing+=("${entry#*:}")
  done
  install_packages "${missing[@]}"
}

# All that a build needs but CUDA.
need_libraries() {
  need_commands g++:g++ cmake:cmake ninja:ninja-build ccache:ccache
  # So that a second build folder with the same flags compiles nothing again.
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros  # For precompiled headers.
  need_headers gmock/gmock.h:libgmock-dev nlohmann/json.hpp:nlohmann-json3-dev \
    fmt/format.h:libfmt-dev CLI/CLI.hpp:libcli11-dev benchmark/benchmark.h:libbenchmark-dev \
    zlib.h:zlib1g-dev
}

need_clang() {
  need_commands clang++-22:clang-22
  [[ -d $(clang++-22 -print-runtime-dir) ]] || install_packages libclang-rt-22-dev
}

# Sets newer_gcc to a g++ 14 that takes its libraries from the system, as a distribution's does.
need_newer_gcc() {
  local prefix=$PWD/.deps/gcc-14 multiarch
  newer_gcc=$prefix/system/g++
  [[ -x $newer_gcc ]] && return
  micromamba create -y -q -p "$prefix" -c conda-forge gxx=14
  multiarch=$(g++ -print-multiarch)
  mkdir "$prefix/system"
  # Debian's GCC comes with libbacktrace, and this one does not.
  cp "$(g++ -print-file-name=libbacktrace.a)" "$(g++ -print-file-name=include/backtrace.h)" \
    "$prefix/system"
  cat >"$newer_gcc" <<END
#!/bin/sh
exec "$prefix/bin/g++" --sysroot=/ -B/usr/lib/$multiarch -idirafter /usr/include/$multiarch \\
  -B"$prefix/system" -idirafter "$prefix/system" "\$@"
END
  chmod +x "$newer_gcc"
}

# Installs the newest supported fmt and GoogleTest into .deps/newest. Debian 12 has the oldest.
need_newest_libraries() {
  [[ -d .deps/newest ]] || micromamba create -y -q -p "$PWD/.deps/newest" -c conda-forge fmt=12 gtest=1.18
}

# Debian does not package it.
need_actionlint() {
  PATH=$PATH:$PWD/.deps/actionlint/bin
  command -v actionlint >/dev/null ||
    micromamba create -y -q -p "$PWD/.deps/actionlint" -c conda-forge actionlint
}

need_python_linters() {
  [[ -x .deps/python/bin/mypy ]] && return
  install_packages python3-venv
  python3 -m venv .deps/python
  .deps/python/bin/pip install --quiet ruff mypy
}

# Installs each supported version into .deps/.
need_pythons() {
  local version
  for version in 3.{10..14}; do
    [[ -d .deps/python$version ]] ||
      micromamba create -y -q -p "$PWD/.deps/python$version" -c conda-forge "python=$version" pip
  done
}

# What builds and tests the Python package, for any version of Python.
need_python_tools() {
  [[ -d .deps/python-tools/pytest_forked ]] && return
  need_commands pip3:python3-pip python3-config:python3-dev
  pip3 install --quiet --upgrade --target .deps/python-tools nanobind pytest \
    pytest-{cov,forked,rerunfailures,xdist}
}

# Puts nvcc on the PATH. Without a CUDA Toolkit, installs NVIDIA's packages from PyPI into .deps/.
need_cuda() {
  local toolkit=$PWD/.deps/nvidia/cu13 library
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
  if command -v nvcc >/dev/null; then return; fi
  if [[ ! -e $toolkit/lib64 ]]; then
    echo "No nvcc was found. Installing CUDA 13.0 into .deps/"
    need_commands pip3:python3-pip
    pip3 install --quiet --upgrade --target .deps \
      'cuda-toolkit[cccl,crt,cublas,cudart,cufft,culibos,cupti,nvcc,nvtx,nvvm]==13.0.2'
    # The packages leave out the names that the linker looks for.
    for library in "$toolkit"/lib/*.so.*; do ln -sf "${library##*/}" "${library%%.so.*}.so"; done
    ln -s lib "$toolkit/lib64"
  fi
  PATH=$toolkit/bin:$PATH
}

# For `gpuexpect races`. The one in a CUDA Toolkit before 13.3 cannot see tensor copies.
need_sanitizer_api() {
  [[ -d .deps/sanitizer ]] && return
  need_commands pip3:python3-pip
  pip3 install --quiet --target .deps/sanitizer nvidia-cuda-sanitizer-api==13.5.76
}

# cuobjdump and nvdisasm, for `gpuexpect code`.
need_binary_utilities() {
  [[ -d .deps/binary-utilities ]] && return
  need_commands pip3:python3-pip
  pip3 install --quiet --target .deps/binary-utilities nvidia-cuda-{cuobjdump,nvdisasm}==13.5.76
}
