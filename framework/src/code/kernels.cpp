#include "code/kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <tuple>
#include <utility>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// "void scale<float>(float*, int)" gives "(float*, int)".
std::string ParametersIn(const std::string& demangled) {
  if (!EndsWith(demangled, ")")) return "";
  int depth = 0;
  for (std::size_t at = demangled.size(); at-- > 0;) {
    if (demangled[at] == ')') ++depth;
    if (demangled[at] == '(' && --depth == 0) return demangled.substr(at);
  }
  return "";
}

// Follows calls as the device linker would, among the cubins of one architecture.
class CallFollower {
 public:
  CallFollower(const std::vector<const CubinFunctions*>& cubins, const Decoder& decoder) {
    std::set<std::string> linked;
    for (const CubinFunctions* cubin : cubins) {
      for (const DeviceFunction& function : cubin->functions) {
        if (cubin->is_linked) linked.insert(function.symbol);
      }
    }
    for (const CubinFunctions* cubin : cubins) {
      for (const DeviceFunction& function : cubin->functions) {
        // A static library can hold its code both before and after the device link.
        if (!cubin->is_linked && linked.count(function.symbol) != 0) continue;
        by_symbol_.emplace(function.symbol, functions_.size());
        functions_.push_back({&function, cubin, decoder.FiguresOf(function, *cubin)});
        called_.insert(function.callees.begin(), function.callees.end());
      }
    }
  }

  void AddKernels(std::vector<CompiledKernel>& kernels) const {
    for (const Function& one : functions_) {
      const DeviceFunction& function = *one.function;
      if (!function.is_kernel &&
          (called_.count(function.symbol) != 0 || IsCompilerRoutine(function.symbol)))
        continue;
      const std::string demangled = Demangle(function.symbol);
      CompiledKernel kernel{WithoutEnclosingParameters(StableName(demangled)),
                            ParametersIn(demangled),
                            one.cubin->architecture,
                            {},
                            function.hash,
                            {one.cubin->file, {}, function.symbol, one.cubin->container}};
      std::map<const Function*, std::uint32_t> stacks;
      const std::uint32_t stack = Follow(one, *one.cubin, stacks, kernel);
      kernel.figures[CodeFigure::kStackBytes] = stack;
      kernels.push_back(std::move(kernel));
    }
  }

 private:
  struct Function {
    const DeviceFunction* function;
    const CubinFunctions* cubin;
    CodeFigures figures;
  };

  // The caller's own cubin comes first, and is the only one once that is linked.
  [[nodiscard]] const Function* Find(const std::string& symbol, const CubinFunctions& cubin) const {
    const Function* found = nullptr;
    for (auto [entry, last] = by_symbol_.equal_range(symbol); entry != last; ++entry) {
      const Function& one = functions_[entry->second];
      if (one.cubin == &cubin) return &one;
      if (found == nullptr && !cubin.is_linked) found = &one;
    }
    return found;
  }

  // Gives the most stack that it takes. Each function counts once, so recursion adds nothing.
  // NOLINTNEXTLINE(misc-no-recursion)
  std::uint32_t Follow(const Function& one, const CubinFunctions& of_kernel,
                       std::map<const Function*, std::uint32_t>& stacks,
                       CompiledKernel& kernel) const {
    if (const auto [entry, added] = stacks.try_emplace(&one, 0); !added) return entry->second;
    kernel.figures.Include(one.figures);
    if (one.cubin == &of_kernel)
      kernel.origin.functions[one.function->symbol] = one.function->symbol_number;
    std::uint32_t deepest = 0;
    for (const std::string& symbol : one.function->callees) {
      if (const Function* callee = Find(symbol, *one.cubin))
        deepest = std::max(deepest, Follow(*callee, of_kernel, stacks, kernel));
    }
    return stacks[&one] = one.figures[CodeFigure::kStackBytes] + deepest;
  }

  std::vector<Function> functions_;
  std::multimap<std::string, std::size_t> by_symbol_;
  std::set<std::string> called_;
};

void KeepParametersOnlyOfOverloads(std::vector<CompiledKernel>& kernels) {
  std::map<std::string, std::set<std::string>> lists;
  for (const CompiledKernel& kernel : kernels) lists[kernel.name].insert(kernel.parameters);
  for (CompiledKernel& kernel : kernels) {
    if (lists[kernel.name].size() == 1) kernel.parameters.clear();
  }
}

}  // namespace

void CompiledCode::Sort() {
  const auto order = [](const CompiledKernel& kernel) {
    return std::tuple<const std::string&, const std::string&, int, const std::string&,
                      const CodeFigures&>(kernel.name, kernel.parameters,
                                          ComputeCapabilityIn(kernel.architecture),
                                          kernel.architecture, kernel.figures);
  };
  std::stable_sort(kernels.begin(), kernels.end(),
                   [&](const auto& a, const auto& b) { return order(a) < order(b); });
}

int ComputeCapabilityIn(const std::string& architecture) {
  constexpr std::string_view kPrefix = "sm_";
  int capability = 0;
  if (StartsWith(architecture, kPrefix))
    std::from_chars(architecture.data() + kPrefix.size(), architecture.data() + architecture.size(),
                    capability);
  return capability;
}

CompiledCode CodeOf(const std::vector<const CubinFunctions*>& cubins, const Decoder& decoder) {
  CompiledCode code;
  std::map<std::string, std::vector<const CubinFunctions*>> by_architecture;
  for (const CubinFunctions* cubin : cubins) {
    if (cubin->functions.empty()) continue;
    if (const std::optional<std::string> why = decoder.WhyNotDecoded(*cubin)) {
      code.unjudged.insert(
          fmt::format("{}: {}. --arch can leave it out", cubin->architecture, *why));
      continue;
    }
    by_architecture[cubin->architecture].push_back(cubin);
    if (!cubin->compiler.empty()) code.compilers[cubin->architecture].insert(cubin->compiler);
  }
  for (const auto& [architecture, its] : by_architecture)
    CallFollower(its, decoder).AddKernels(code.kernels);
  KeepParametersOnlyOfOverloads(code.kernels);
  code.Sort();
  return code;
}

}  // namespace gpuexpect::detail
