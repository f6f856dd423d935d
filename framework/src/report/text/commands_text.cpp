#include "report/text/commands_text.h"

#include <fmt/format.h>

#include <system_error>

#include "report/markup.h"
#include "support/this_library.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// The command that was built or installed with this library, which may not be on the PATH.
std::string Gpuexpect() {
  const fs::path beside =
      (fs::path(ThisLibrary()).parent_path() / "../bin/gpuexpect").lexically_normal();
  std::error_code absent;
  return fs::exists(beside, absent) ? ShellWord(beside.string()) : "gpuexpect";
}

}  // namespace

std::string AcceptCommand(const fs::path& candidate) {
  return fmt::format("{} accept --from {} {}", Gpuexpect(),
                     ShellWord(fs::absolute(candidate).parent_path().string()),
                     ShellWord(candidate.stem().string()));
}

std::string ReportCommand(const fs::path& trace) {
  fs::path path = fs::absolute(trace);
  const std::string input = ShellWord(path.string());
  return fmt::format("{} report {} -o {}", Gpuexpect(), input,
                     ShellWord(path.replace_extension(".html").string()));
}

}  // namespace gpuexpect::detail
