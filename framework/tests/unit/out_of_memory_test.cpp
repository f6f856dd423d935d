// Reading a file for which there is not enough memory.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <iostream>

#include "findings/audit_results.h"
#include "findings/known_file.h"
#include "support/baselines.h"
#include "verdict/baseline/candidates.h"

namespace gpuexpect::detail {
namespace {

// A sanitizer needs more addresses than any limit leaves.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

constexpr rlim_t kRoom = 16 << 20;

class OutOfMemory : public testing::Test {
 protected:
  // Its list takes about 250 MB once it is parsed, in many small pieces.
  OutOfMemory() {
    std::ofstream file(file_);
    file << R"({"format": "gpuexpect trace", "names": [)";
    for (int item = 0; item < 1'000'000; ++item) file << R"({"a":[1],"b":[2]},)";
    file << "0]}";
  }

  void ExpectError(const std::function<void()>& read) const {
    EXPECT_EXIT(
        {
          rlim_t pages = 0;
          std::ifstream("/proc/self/statm") >> pages;
          rlimit limit{};
          limit.rlim_cur = limit.rlim_max = (pages * static_cast<rlim_t>(getpagesize())) + kRoom;
          setrlimit(RLIMIT_AS, &limit);
          std::cerr << MessageOf<Error>(std::cref(read));
          std::_Exit(0);
        },
        testing::ExitedWithCode(0), Says("cannot read " + file_ + ": out of memory"));
  }

  TemporaryFolder folder_;
  std::string file_ = folder_ / "large.json";
};

TEST_F(OutOfMemory, IsAnErrorThatNamesTheFile) {
  ExpectError([&] { Recording::Load(file_); });
  ExpectError([&] { LoadBaseline(file_); });
  ExpectError([&] { LoadCandidate(file_); });
  ExpectError([&] { LoadKnownFile(file_); });
  ExpectError([&] { LoadAuditResultsFile(file_); });
}

TEST_F(OutOfMemory, IsStatus2) {
  for (const char* command : {R"(summary "$1/large.json")", R"(export "$1" --format csv)"}) {
    const CommandResult result =
        RunCommand({"sh", "-c", std::string(R"(ulimit -v 100000; "$0" )") + command,
                    GPUEXPECT_COMMAND, folder_.path()});
    EXPECT_EQ(result.status, 2);
    EXPECT_EQ(result.output, "gpuexpect: cannot read " + file_ + ": out of memory\n");
  }
}

#endif

}  // namespace
}  // namespace gpuexpect::detail
