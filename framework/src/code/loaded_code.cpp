#include "code/loaded_code.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "code/cubin.h"
#include "support/mapped_file.h"
#include "support/output_file.h"
#include "support/scratch_folder.h"
#include "support/settings.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

using CubinBytes = std::shared_ptr<const std::string>;

// Modules load inside CUDA's calls, which must not wait for nvdisasm. So these have their own lock.
struct KeptCubins {
  std::mutex mutex;
  std::map<std::string, CubinBytes> cubins;  // By a module's number, or by a file's name.
  std::vector<std::weak_ptr<const std::string>> unread;
  std::deque<CubinBytes> unloaded;  // The oldest first.
  std::size_t unloaded_bytes = 0;

  void Add(const std::string& key, std::string_view cubin) {
    auto bytes = std::make_shared<const std::string>(cubin);
    const std::scoped_lock lock(mutex);
    unread.push_back(cubins[key] = std::move(bytes));
  }
};

// Never destroyed: modules unload at exit.
KeptCubins& TheKeptCubins() {
  static auto* const kKept = new KeptCubins();
  return *kKept;
}

class LoadedKernels {
 public:
  struct Kernel {
    CodeFigures figures;
    CodeOrigin origin;
    std::weak_ptr<const std::string> cubin;
  };

  // Empty unless it knows them all.
  static std::vector<Kernel> Find(const KernelIdentities& identities) {
    static LoadedKernels loaded;
    const std::scoped_lock lock(loaded.mutex_);
    loaded.ReadNewCubins();
    std::vector<Kernel> found;
    for (const KernelIdentity& identity : identities) {
      const auto entry = loaded.kernels_.find(identity);
      if (entry == loaded.kernels_.end()) return {};
      found.push_back(entry->second);
    }
    return found;
  }

 private:
  // All at once, since it is starting nvdisasm that takes the time.
  void ReadNewCubins() try {
    std::unique_lock lock(TheKeptCubins().mutex);
    const auto unread = std::exchange(TheKeptCubins().unread, {});
    lock.unlock();
    std::vector<std::pair<CubinFunctions, CubinBytes>> read;
    for (const std::weak_ptr<const std::string>& kept : unread) {
      const CubinBytes bytes = kept.lock();
      if (bytes && ReadCubin(*bytes).is_whole)
        read.emplace_back(ReadFunctions(*bytes, "kernel.cubin"), bytes);
    }
    std::vector<const CubinFunctions*> all;
    all.reserve(read.size());
    for (const auto& entry : read) all.push_back(&entry.first);
    decoder_.Learn(all);
    for (const auto& [functions, bytes] : read) {
      for (CompiledKernel& kernel : CodeOf({&functions}, decoder_).kernels) {
        const KernelIdentity identity(FingerprintOfCode(kernel.hash),
                                      Demangle(kernel.origin.kernel));
        kernels_[identity] = {kernel.figures, std::move(kernel.origin), bytes};
      }
    }
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a verdict needs no reason.
  }

  std::mutex mutex_;
  Decoder decoder_;
  std::map<KernelIdentity, Kernel> kernels_;
};

}  // namespace

void KeepCubin(std::uint32_t module, std::string_view cubin) try {
  const std::optional<std::string> folder = TextSetting(kCubinsVariable);
  if (!folder) return TheKeptCubins().Add(std::to_string(module), cubin);
  const std::filesystem::path file =
      std::filesystem::path(*folder) / (FingerprintOfCode(HashOfCode(cubin)) + ".cubin");
  if (std::filesystem::exists(*folder) && !std::filesystem::exists(file))
    WriteWholeFile(file, cubin);
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a verdict needs no reason.
}

void ForgetCubin(std::uint32_t module) {
  constexpr std::size_t kMostUnloadedBytes = 16 << 20;
  KeptCubins& kept = TheKeptCubins();
  const std::scoped_lock lock(kept.mutex);
  const auto entry = kept.cubins.extract(std::to_string(module));
  if (!entry) return;
  kept.unloaded_bytes += kept.unloaded.emplace_back(entry.mapped())->size();
  for (; kept.unloaded_bytes > kMostUnloadedBytes; kept.unloaded.pop_front())
    kept.unloaded_bytes -= kept.unloaded.front()->size();
  const auto is_gone = [](const auto& cubin) { return cubin.expired(); };
  kept.unread.erase(std::remove_if(kept.unread.begin(), kept.unread.end(), is_gone),
                    kept.unread.end());
}

void KeepCubinsIn(const std::filesystem::path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path& file = entry.path();
    std::unique_lock lock(TheKeptCubins().mutex);
    if (file.extension() != ".cubin" || TheKeptCubins().cubins.count(file.filename()) != 0)
      continue;
    lock.unlock();
    TheKeptCubins().Add(file.filename(), MappedFile(file).bytes());
  }
}

std::optional<CodeFigures> FiguresOfLoadedKernels(const KernelIdentities& kernels) {
  std::optional<CodeFigures> all;
  for (const LoadedKernels::Kernel& kernel : LoadedKernels::Find(kernels))
    (all ? *all : all.emplace()).Include(kernel.figures);
  return all;
}

SourceLine LineInLoadedKernels(const KernelIdentities& kernels, CodeFigure figure,
                               const CodeFigures& earlier) try {
  std::vector<LoadedKernels::Kernel> found = LoadedKernels::Find(kernels);
  const auto most = std::max_element(found.begin(), found.end(), [&](const auto& a, const auto& b) {
    return a.figures[figure] < b.figures[figure];
  });
  const CubinBytes bytes = most != found.end() ? most->cubin.lock() : nullptr;
  if (!bytes || most->origin.cubin.empty()) return {};
  const ScratchFolder folder;
  most->origin.cubin = folder.path() / most->origin.cubin;
  WriteWholeFile(most->origin.cubin, *bytes);
  SourceLine line;
  FindLines({{&most->origin, figure, found.size() == 1 ? earlier[figure] : 0, &line}});
  return line;
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace gpuexpect::detail
