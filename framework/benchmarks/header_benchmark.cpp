// What including gpuexpect adds to nvcc's time for a GoogleTest file that includes gMock.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "measuring.h"
#include "report/markup.h"

namespace {

using gpuexpect::detail::ShellWord;

double SecondsToCompile(const std::string& more_includes) {
  const std::string file =
      std::filesystem::temp_directory_path() / ("gpuexpect-" + std::to_string(getpid()) + ".cu");
  std::ofstream(file) << "#include <gmock/gmock.h>\n"
                      << more_includes
                      << "__global__ void kernel() {}\nTEST(One, Test) { kernel<<<1, 1>>>(); "
                         "EXPECT_THAT(1, testing::Le(2)); }\n";
  const std::string command = ShellWord(NVCC) + " -std=c++17 -O3 -c -o /dev/null -I" +
                              ShellWord(SOURCE_FOLDER "/framework/include") + " " + ShellWord(file);
  int status = 0;
  // NOLINTNEXTLINE(bugprone-command-processor): it is quoted.
  const double seconds = SecondsOf([&] { status = std::system(command.c_str()); });
  std::filesystem::remove(file);
  if (status != 0) throw std::runtime_error(command + " failed");
  return seconds;
}

void HeaderCompileTime(benchmark::State& state) {
  while (state.KeepRunning()) {
    std::vector<double> without;
    std::vector<double> with;
    for (int round = 0; round < 5; ++round) {
      without.push_back(SecondsToCompile(""));
      with.push_back(SecondsToCompile("#include <gpuexpect/gpuexpect.h>\n"));
    }
    state.counters["gmock_seconds"] = Median(without);
    state.counters["over_gmock"] = Median(with) / Median(without);
  }
}
COMPARISON(HeaderCompileTime);

}  // namespace
