#include "processes/trace_list.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace gpuexpect::detail {
namespace {

// An entry is a process's id, or this, and then a path. A zero byte ends each of the two.
constexpr pid_t kWithdrawn = 0;

void AppendEntry(const std::filesystem::path& list, pid_t process,
                 const std::filesystem::path& trace) {
  std::ofstream(list, std::ios::app)
      << fmt::format("{}{}{}{}", process, '\0', trace.string(), '\0');
}

}  // namespace

std::vector<ProcessTrace> ReadTraceList(const std::filesystem::path& list) {
  std::vector<ProcessTrace> traces;
  std::ifstream file(list);
  for (std::string process, path; std::getline(std::getline(file, process, '\0'), path, '\0');) {
    const auto same = [&](const ProcessTrace& other) { return other.path == path; };
    traces.erase(std::remove_if(traces.begin(), traces.end(), same), traces.end());
    if (const pid_t id = std::stoi(process); id != kWithdrawn) traces.push_back({id, path});
  }
  return traces;
}

std::string ExecMark(int execs) { return execs > 0 ? fmt::format(".exec{}", execs) : ""; }

std::filesystem::path NextTracePath(const std::filesystem::path& list,
                                    std::filesystem::path trace) {
  const std::vector<ProcessTrace> traces = ReadTraceList(list);
  const pid_t id = getpid();
  const auto earlier = std::count_if(traces.begin(), traces.end(),
                                     [&](const ProcessTrace& one) { return one.process == id; });
  return trace.replace_extension(
      fmt::format(".{}{}{}", id, ExecMark(static_cast<int>(earlier)), trace.extension().string()));
}

std::filesystem::path WithoutProcess(const ProcessTrace& trace) {
  std::string name = trace.path.filename().string();
  const std::string process = fmt::format(".{}", trace.process);
  return trace.path.parent_path() / name.erase(name.rfind(process), process.size());
}

void AnnounceTrace(const std::filesystem::path& list, const std::filesystem::path& trace) {
  AppendEntry(list, getpid(), trace);
}

void WithdrawTrace(const std::filesystem::path& list, const std::filesystem::path& trace) {
  AppendEntry(list, kWithdrawn, trace);
}

}  // namespace gpuexpect::detail
