// The file in which the processes of a recorded program say where their traces are.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace gpuexpect::detail {

struct ProcessTrace {
  pid_t process = 0;
  std::filesystem::path path;
};

// In the order in which they began. A process has one for each program that it has run through
// exec.
std::vector<ProcessTrace> ReadTraceList(const std::filesystem::path& list);

// What stands before a trace's extension after that many calls of exec.
std::string ExecMark(int execs);
// Where this process's next trace goes. For "run.json" that is "run.1234.json", and after an exec
// "run.1234.exec1.json".
std::filesystem::path NextTracePath(const std::filesystem::path& list, std::filesystem::path trace);
// "run.rank3.1234.json" gives "run.rank3.json".
std::filesystem::path WithoutProcess(const ProcessTrace& trace);

// For this process. Doing either twice is harmless.
void AnnounceTrace(const std::filesystem::path& list, const std::filesystem::path& trace);
void WithdrawTrace(const std::filesystem::path& list, const std::filesystem::path& trace);

}  // namespace gpuexpect::detail
