#include "code/builds.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>

#include "code/extraction.h"
#include "code/tools.h"
#include "support/mapped_file.h"
#include "support/parallel.h"
#include "support/progress.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

class BuildReader {
 public:
  BuildReader(const std::vector<BuildFiles>& builds, std::string architectures,
              std::filesystem::path scratch)
      : architectures_(std::move(architectures)),
        scratch_(std::move(scratch)),
        builds_(builds.size()) {
    for (std::size_t at = 0; at < builds.size(); ++at) {
      for (const std::filesystem::path& named : builds[at]) AddFiles(named, builds_[at]);
    }
  }

  std::vector<CompiledCode> Read() && {
    for (const char* tool : {"cuobjdump", "nvdisasm"}) FindCudaTool(tool);
    ForEach(files_, "unpacking files", [&](File& file, std::size_t at) {
      file.contents = Extract(file.path, scratch_ / std::to_string(at));
    });
    RequireDeviceCode();
    std::vector<Part> cubins = PartsOf(&Extraction::cubins);
    ForEach(cubins, "reading cubins", [](Part& part, std::size_t) { ReadPart(part, part.file); });
    Keep(cubins);
    std::vector<Part> ptx = PartsOf(&Extraction::ptx);
    ForEach(ptx, "looking for code that is only PTX",
            [&](Part& part, std::size_t at) { AssembleIfNeeded(part, at); });
    Keep(ptx);

    std::vector<const CubinFunctions*> all;
    for (const Build& build : builds_)
      all.insert(all.end(), build.cubins.begin(), build.cubins.end());
    Decoder decoder;
    decoder.Learn(all);
    std::vector<CompiledCode> results(builds_.size());
    ForEach(builds_, "counting instructions",
            [&](Build& build, std::size_t at) { results[at] = Finish(build, decoder); });
    return results;
  }

 private:
  struct Build {
    std::vector<const CubinFunctions*> cubins;
    std::map<std::string, int> newest;    // The compute capability of each symbol's machine code.
    std::set<std::string> architectures;  // Those that do not match too.
    std::set<std::string> unjudged;
    std::vector<std::filesystem::path> named;
  };
  struct File {
    std::filesystem::path path;
    std::filesystem::path named;  // It, or the folder that it was found in.
    Build* build;
    Extraction contents{};
  };
  struct Part : ExtractedFile {
    const File* from;
    std::optional<CubinFunctions> read{};
    std::optional<std::string> why_unread{};
  };

  void AddFiles(const std::filesystem::path& named, Build& build) {
    if (!std::filesystem::exists(named)) throw Error("there is no file " + named.string());
    const bool is_folder = std::filesystem::is_directory(named);
    if (!is_folder && !std::filesystem::is_regular_file(named))
      throw Error(named.string() + " is neither a plain file nor a folder");
    build.named.push_back(named);
    for (const std::filesystem::path& file :
         is_folder ? FilesWithCodeIn(named) : BuildFiles{named}) {
      const BuildFiles members = MembersOfThinArchive(file);
      for (const std::filesystem::path& one : members.empty() ? BuildFiles{file} : members)
        files_.push_back({one, named, &build});
    }
  }

  template <typename Item, typename Work>
  void ForEach(std::vector<Item>& items, const char* task, const Work& work) {
    ForEachInParallel(items.size(), [&](std::size_t at) {
      work(items[at], at);
      const std::scoped_lock lock(progress_mutex_);
      if (progress_.IsDue())
        progress_.Show(fmt::format("{}: {} of {}", task, at + 1, items.size()));
    });
  }

  void RequireDeviceCode() const {
    for (const Build& build : builds_) {
      for (const std::filesystem::path& named : build.named) {
        const auto has_some = [&](const File& file) {
          // A library's objects are named together, and only some of them have kernels.
          const bool are_objects = named.extension() == ".o" && file.named.extension() == ".o";
          return file.build == &build && (file.named == named || are_objects) &&
                 !file.contents.empty();
        };
        if (std::none_of(files_.begin(), files_.end(), has_some))
          throw Error(named.string() + " has no device code");
      }
    }
  }

  [[nodiscard]] std::vector<Part> PartsOf(std::vector<ExtractedFile> Extraction::* kind) const {
    std::vector<Part> parts;
    for (const File& file : files_) {
      for (const ExtractedFile& part : file.contents.*kind) parts.push_back({part, &file});
    }
    return parts;
  }

  [[nodiscard]] bool IsWanted(const std::string& architecture) const {
    return MatchesGlob(architectures_, architecture);
  }

  static void ReadPart(Part& part, const std::filesystem::path& cubin) try {
    part.read = ReadFunctions(MappedFile(cubin).bytes(), cubin);
    part.read->architecture = part.architecture;
    part.read->container = part.from->path;
  } catch (const CannotJudge& damage) {
    throw Error(fmt::format("{}: {}", part.from->path.string(), damage.what()));
  }

  // PTX beside machine code for that GPU or a later one is only there for GPUs of the future.
  void AssembleIfNeeded(Part& ptx, std::size_t number) const try {
    const std::map<std::string, int>& newest = ptx.from->build->newest;
    const auto is_compiled = [&](const std::string& symbol) {
      const auto found = newest.find(symbol);
      return found != newest.end() && found->second >= ComputeCapabilityIn(ptx.architecture);
    };
    const std::vector<std::string> functions = FunctionsInPtx(MappedFile(ptx.file).bytes());
    if (std::all_of(functions.begin(), functions.end(), is_compiled)) return;
    if (!IsWanted(ptx.architecture))
      return void(ptx.read.emplace().architecture = ptx.architecture);
    const std::filesystem::path cubin = scratch_ / fmt::format("{}.cubin", number);
    std::vector<std::string> command{
        "ptxas", "-arch", ptx.architecture, "-lineinfo", std::filesystem::absolute(ptx.file),
        "-o",    cubin};
    if (ptx.from->contents.ptx_is_relocatable) command.emplace_back("--compile-only");
    if (const ToolResult result = RunCudaTool(command); result.has_failed)
      throw CannotJudge(result.Complaint());
    ReadPart(ptx, cubin);
  } catch (const CannotJudge& error) {
    ptx.why_unread = fmt::format("{}: its code for {} is only PTX, which was not assembled: {}",
                                 ptx.from->path.string(), ptx.architecture, error.what());
  }

  void Keep(std::vector<Part>& parts) {
    for (Part& part : parts) {
      Build& build = *part.from->build;
      if (part.why_unread) build.unjudged.insert(*part.why_unread);
      if (!part.read) continue;
      CubinFunctions& cubin = *part.read;
      build.architectures.insert(part.architecture);
      for (const DeviceFunction& function : cubin.functions) {
        int& newest = build.newest[function.symbol];
        newest = std::max(newest, cubin.compute_capability);
      }
      if (IsWanted(part.architecture))
        build.cubins.push_back(&cubins_.emplace_back(std::move(cubin)));
    }
  }

  [[nodiscard]] CompiledCode Finish(const Build& build, const Decoder& decoder) const {
    CompiledCode code = CodeOf(build.cubins, decoder);
    code.unjudged.insert(build.unjudged.begin(), build.unjudged.end());
    std::set<std::string> linked;
    for (const File& file : files_) {
      if (file.build == &build)
        linked.insert(file.contents.linked.begin(), file.contents.linked.end());
    }
    for (const File& file : files_) {
      if (file.build != &build) continue;
      if (file.contents.why_unread)
        code.unjudged.insert(file.path.string() + ": " + *file.contents.why_unread);
      const std::set<std::string>& awaiting = file.contents.awaiting_link;
      const auto is_linked = [&](const std::string& id) { return linked.count(id) != 0; };
      if (!awaiting.empty() && std::none_of(awaiting.begin(), awaiting.end(), is_linked)) {
        code.unjudged.insert(file.path.string() +
                             ": link-time optimisation makes its machine code only in the device "
                             "link. Name the program or the shared library instead");
      }
    }
    if (!code.kernels.empty() || !code.unjudged.empty()) return code;
    const std::string named =
        build.named.front().string() + (build.named.size() > 1 ? " and the rest" : "");
    if (build.cubins.empty() && !build.architectures.empty()) {
      throw Error(fmt::format("--arch {} matches no architecture of {}, which has {}",
                              architectures_, named, fmt::join(build.architectures, ", ")));
    }
    throw Error(named + " has no kernel");
  }

  const std::string architectures_;
  const std::filesystem::path scratch_;
  std::vector<Build> builds_;
  std::vector<File> files_;
  std::deque<CubinFunctions> cubins_;
  std::mutex progress_mutex_;
  Progress progress_;
};

}  // namespace

std::vector<CompiledCode> ReadBuilds(const std::vector<BuildFiles>& builds,
                                     const std::string& architectures,
                                     const std::filesystem::path& scratch) {
  return BuildReader(builds, architectures, std::filesystem::absolute(scratch)).Read();
}

}  // namespace gpuexpect::detail
