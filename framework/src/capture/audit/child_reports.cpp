#include "capture/audit/child_reports.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>
#include <utility>

#include "capture/host/call_stacks.h"
#include "capture/host/debug_information.h"
#include "capture/host/python_stack.h"
#include "support/prefixes.h"
#include "support/settings.h"
#include "trace/cuda_calls.h"
#include "trace/stream_rules.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kReportFileName = "gpuexpect-audit";

// The file's first line has the rules. Each later one is a sighting.
struct ReportFile {
  std::string path;  // In /proc, so that a child which has closed its files can open it.
  std::atomic<pid_t> listener = 0;
  int descriptor = -1;  // These two are the listener's.
  off_t read = 0;
};

ReportFile& TheReportFile() {
  static ReportFile& file = *new ReportFile();  // CUDA's exit handlers make callbacks.
  return file;
}

// If the listener has ended, its number may be another process's.
bool IsReportFile(const std::string& path) {
  std::error_code gone;
  return StartsWith(std::filesystem::read_symlink(path, gone).string(),
                    std::string("/memfd:") + kReportFileName);
}

// One write, so that the lines of several processes do not mix.
bool AppendLine(const std::string& path, const std::string& line) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const bool is_written =
      write(file, line.data(), line.size()) == static_cast<ssize_t>(line.size());
  close(file);
  return is_written;
}

std::string LineFor(const Sighting& sighting) {
  std::ostringstream line;
  line.imbue(std::locale::classic());
  line << Word(sighting.rule) << ' ' << sighting.avoided << ' ' << sighting.call.name.str() << ' '
       << sighting.call.unexplained << ' ' << Word(sighting.copy.source) << ' '
       << Word(sighting.copy.destination) << ' ' << sighting.frames.size();
  for (const SourceLocation& frame : sighting.frames) {
    const bool is_path = !frame.file.empty() && frame.file.front() != '<';
    line << ' ' << std::quoted(is_path ? (WorkingFolder() / frame.file).string() : frame.file)
         << ' ' << frame.line << ' ' << std::quoted(frame.function) << ' '
         << std::quoted(frame.module);
  }
  return line.str() + '\n';
}

template <typename Enum>
Enum ReadMember(std::istream& text) {
  std::string word;
  text >> word;
  return FromWord<Enum>(word).value_or(Enum{});
}

std::optional<Sighting> ReadSighting(std::istream& text) {
  Sighting sighting;
  std::string call;
  sighting.rule = ReadMember<AuditRule>(text);
  text >> sighting.avoided >> call >> sighting.call.unexplained;
  const auto source = ReadMember<MemoryKind>(text);
  sighting.copy = CopyBetween(source, ReadMember<MemoryKind>(text));
  std::size_t count = 0;
  Stack frames;
  for (text >> count; text && frames.size() < count;) {
    SourceLocation& frame = frames.emplace_back();
    text >> std::quoted(frame.file) >> frame.line >> std::quoted(frame.function) >>
        std::quoted(frame.module);
    frame.file =
        frame.module == kPythonModule ? ShortPythonPath(frame.file) : ShortPath(frame.file.c_str());
  }
  if (!text) return std::nullopt;
  sighting.call.name = Name(call);
  sighting.call.action = FactsOf(call).action;
  sighting.call.blocking_form = FactsOf(call).blocking_form;
  sighting.frames = Lasting(frames);
  return sighting;
}

}  // namespace

void ListenToChildren(const AuditRules& rules) {
  ReportFile& file = TheReportFile();
  if (file.listener != getpid()) {
    file.descriptor = memfd_create(kReportFileName, MFD_CLOEXEC);
    file.path = fmt::format("/proc/{}/fd/{}", getpid(), file.descriptor);
    std::string line;
    for (const AuditRule rule : rules) line.append(Word(rule)).append(" ");
    if (!AppendLine(file.path, line + '\n'))
      throw Error(fmt::format("cannot follow child processes through {}: {}", file.path,
                              std::strerror(errno)));
    setenv(kAuditParentVariable, file.path.c_str(), /*overwrite=*/1);
    file.listener = getpid();
  }
  file.read = lseek(file.descriptor, 0, SEEK_END);
}

std::vector<Sighting> ReportsOfChildren() {
  ReportFile& file = TheReportFile();
  const off_t end = lseek(file.descriptor, 0, SEEK_END);
  if (end <= file.read) return {};
  std::string bytes(static_cast<std::size_t>(end - file.read), '\0');
  if (pread(file.descriptor, bytes.data(), bytes.size(), std::exchange(file.read, end)) < 0)
    throw Error(fmt::format("cannot read what child processes did: {}", std::strerror(errno)));
  std::istringstream text(bytes);
  text.imbue(std::locale::classic());
  std::vector<Sighting> sightings;
  while (std::optional<Sighting> sighting = ReadSighting(text))
    sightings.push_back(std::move(*sighting));
  return sightings;
}

std::optional<AuditRules> JoinParent() {
  const std::string path = TextSetting(kAuditParentVariable).value_or("");
  std::string line;
  if (!IsReportFile(path) || !std::getline(std::ifstream(path), line)) return std::nullopt;
  AuditRules rules;
  for (const AuditRule rule : Members<AuditRule>()) {
    if (rule != AuditRule::kLeak && line.find(Word(rule)) != std::string::npos) rules.insert(rule);
  }
  TheReportFile().path = path;
  return rules;
}

void ReportIfChild(const Sighting& sighting) {
  const ReportFile& file = TheReportFile();
  if (file.listener != getpid() && IsReportFile(file.path))
    AppendLine(file.path, LineFor(sighting));
}

}  // namespace gpuexpect::detail
