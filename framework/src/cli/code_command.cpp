#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <filesystem>

#include "cli/commands.h"
#include "code/builds.h"
#include "code/code_file.h"
#include "report/code_report.h"
#include "report/text/phrases.h"
#include "support/output_file.h"
#include "support/scratch_folder.h"
#include "support/settings.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

bool HasSomethingToStore(const CodeChanges& changes) {
  return !changes.losses.empty() || !changes.others.empty() || !changes.compilers.empty() ||
         !changes.new_architectures.empty();
}

// The baseline's kernels for the architectures that were asked for, or all if it has none of those.
CompiledCode PartOfBaseline(CompiledCode stored, const CompiledCode& now,
                            const std::string& architectures) {
  const auto is_left_out = [&](const CompiledKernel& kernel) {
    return !MatchesGlob(architectures, kernel.architecture);
  };
  std::vector<CompiledKernel>& kernels = stored.kernels;
  if (!now.kernels.empty() && !std::all_of(kernels.begin(), kernels.end(), is_left_out))
    kernels.erase(std::remove_if(kernels.begin(), kernels.end(), is_left_out), kernels.end());
  return stored;
}

Status ShowCode(const CodeArguments& arguments, CodeReport& report, Status status) {
  if (!arguments.update) report.changes.unjudged.merge(report.changes.second_versions);
  fmt::print("{}", CodeText(report));
  if (status != Status::kHolds || !arguments.update) NoteCodeOnGithub(report);
  if (arguments.json) WriteWholeFile(*arguments.json, CodeJson(report));
  if (arguments.markdown) WriteWholeFile(*arguments.markdown, CodeMarkdown(report));
  return Worse(status, report.changes.unjudged.empty() ? Status::kHolds : Status::kCannotJudge);
}

Status StatusOfLosses(const CodeChanges& changes) {
  return changes.losses.empty() ? Status::kHolds : Status::kFailed;
}

Status UseCodeBaseline(const CodeArguments& arguments, const std::string& file,
                       const CompiledCode& now) {
  const bool exists = std::filesystem::exists(file);
  const CompiledCode stored = exists ? LoadCodeBaseline(file) : CompiledCode();
  const CompiledCode before = PartOfBaseline(stored, now, arguments.architectures);
  CodeReport report{CodeChangesBetween(before, now), exists ? "the baseline " + file : "", ""};
  CodeChanges& changes = report.changes;
  const char* how = "add --update, or set GPUEXPECT_UPDATE=1";
  if (!arguments.update) {
    for (const std::string& architecture : changes.new_architectures)
      changes.unjudged.insert(architecture + ": the baseline has no code for it");
    if (!exists) {
      report.next_step = fmt::format("There is no baseline {}. To create it, {}", file, how);
    } else if (HasSomethingToStore(changes)) {
      report.next_step = fmt::format("To accept the change, {}", how);
    }
    return ShowCode(arguments, report, exists ? StatusOfLosses(changes) : Status::kFailed);
  }
  // What is missing from this build would look new in the next.
  if (!changes.unjudged.empty()) {
    report.next_step = fmt::format("The baseline {} was left as it is.", file);
  } else if (HasSomethingToStore(changes)) {
    const ChangeLock lock(file);
    SaveCodeBaseline(std::filesystem::exists(file)
                         ? KeepingOtherArchitectures(now, LoadCodeBaseline(file))
                         : now,
                     file);
    report.next_step = fmt::format("The baseline {} was updated.", file);
  } else {
    report.next_step = fmt::format("The baseline {} is up to date.", file);
  }
  return ShowCode(arguments, report, Status::kHolds);
}

}  // namespace

Status RunCode(CodeArguments arguments) {
  arguments.update |= arguments.baseline && SwitchSetting("GPUEXPECT_UPDATE");
  for (const std::optional<std::string>& output : {arguments.json, arguments.markdown}) {
    if (output && arguments.baseline && WriteTarget(*output) == WriteTarget(*arguments.baseline))
      throw Error("the result would replace the baseline " + *arguments.baseline);
  }
  std::vector<BuildFiles> builds{{arguments.files.begin(), arguments.files.end()}};
  if (!arguments.against.empty())
    builds.emplace_back(arguments.against.begin(), arguments.against.end());
  const ScratchFolder scratch;
  const std::vector<CompiledCode> code =
      ReadBuilds(builds, arguments.architectures, scratch.path());
  if (arguments.baseline) return UseCodeBaseline(arguments, *arguments.baseline, code.front());

  const CompiledCode none;
  CodeReport report{CodeChangesBetween(code.size() > 1 ? code.back() : none, code.front()),
                    Listed(arguments.against), ""};
  CodeChanges& changes = report.changes;
  if (changes.kernels == 0 && changes.unjudged.empty())
    changes.unjudged.insert("the two builds have no architecture in common");
  return ShowCode(arguments, report, StatusOfLosses(changes));
}

}  // namespace gpuexpect::detail
