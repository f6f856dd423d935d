// The exceptions gpuexpect throws.
#pragma once

#include <stdexcept>

namespace gpuexpect {

// A file that cannot be read or written, a failed CUDA or CUPTI call, or wrong use.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The recording lacks the evidence to answer. It is an exception rather than a mismatch so that
// testing::Not cannot turn it into a pass.
class CannotJudge : public Error {
 public:
  using Error::Error;
};

// Nothing was recorded, because no GPU can be used or another tool holds CUPTI. The matchers turn
// this into a skipped test.
class NotRecorded : public CannotJudge {
 public:
  using CannotJudge::CannotJudge;
};

}  // namespace gpuexpect
