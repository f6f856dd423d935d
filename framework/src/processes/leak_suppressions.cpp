#include "processes/leak_suppressions.h"

#include <fmt/format.h>

#include <fstream>
#include <iterator>
#include <regex>

#include "support/output_file.h"

namespace gpuexpect::detail {

std::string ExcusingSanitizersLeak(const std::string& options,
                                   const std::filesystem::path& folder) {
  static const std::regex kOption(R"re(([^=\s,:]+)=(?:"([^"]*)"|'([^']*)'|([^\s,:]*)))re");
  std::string users_file;
  for (std::sregex_iterator next(options.begin(), options.end(), kOption), end; next != end;
       ++next) {
    if (next->str(1) == "suppressions") users_file = next->format("$2$3$4");
  }
  std::ifstream users(users_file);
  // LeakSanitizer also looks beside the program, and says so if the file is not there either.
  if (!users_file.empty() && !users) return options;
  const std::filesystem::path file = std::filesystem::absolute(folder / "leaks.txt");
  WriteWholeFile(file, "leak:libsanitizer-public.so\n" +
                           std::string(std::istreambuf_iterator<char>(users), {}));
  return fmt::format("print_suppressions={:d}:{}:suppressions=\"{}\"", !users_file.empty(), options,
                     file.string());
}

}  // namespace gpuexpect::detail
