// All of gpuexpect, for GoogleTest. Link gpuexpect::gpuexpect, or gpuexpect::main.
#pragma once

#include <gpuexpect/baseline.h>  // IWYU pragma: export
#include <gpuexpect/core.h>      // IWYU pragma: export
#include <gpuexpect/gpu_test.h>  // IWYU pragma: export
#include <gpuexpect/matchers.h>  // IWYU pragma: export
