#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <string>
#include <vector>

struct CommandResult {
  int status = -1;
  std::string output;  // With standard error.
};

inline CommandResult RunCommand(const std::vector<std::string>& arguments) {
  std::string command;
  for (const std::string& argument : arguments) {
    command += '\'';
    for (const char letter : argument) command += letter == '\'' ? "'\\''" : std::string(1, letter);
    command += "' ";
  }
  CommandResult result;
  FILE* pipe = popen((command + "2>&1").c_str(), "r");  // NOLINT(bugprone-command-processor)
  if (pipe == nullptr) return result;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;)
    result.output += static_cast<char>(letter);
  const int status = pclose(pipe);
  if (WIFEXITED(status)) result.status = WEXITSTATUS(status);
  // ctest counts a failing test as skipped if its output has GoogleTest's marker.
  for (std::size_t at = 0; (at = result.output.find("[  SKIPPED ]")) != std::string::npos;) {
    result.output.replace(at, 12, "(skipped)");
  }
  return result;
}
