#include "findings/finding_maker.h"

#include <algorithm>
#include <fstream>
#include <string_view>
#include <utility>

#include "analysis/blame.h"
#include "support/prefixes.h"
#include "support/python_packages.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// `compiled` may be relative to a folder that is not known.
bool IsSameFile(const std::filesystem::path& folder, const std::string& frame_file,
                const std::string& compiled) {
  const std::size_t name = compiled.rfind('/') + 1;
  if (!EndsWith(frame_file, std::string_view(compiled).substr(name))) return false;
  std::string ending = std::filesystem::path(compiled).lexically_normal().string();
  while (StartsWith(ending, "../")) ending.erase(0, 3);
  return EndsWith((folder / frame_file).string(), ending.front() == '/' ? ending : '/' + ending);
}

// Whether GoogleTest calls a test's body or a fixture from there.
bool RunsTests(const std::string& function) {
  return StartsWithAny(
      function,
      {"testing::Test::", "testing::TestSuite::", "testing::TestInfo::", "testing::UnitTest::",
       "testing::internal::UnitTestImpl::", "testing::internal::HandleExceptions",
       "testing::internal::HandleSeh", "testing::internal::TestFactoryImpl",
       "testing::internal::ParameterizedTestFactory"});
}

// What GoogleTest calls a function of that name for, or nothing.
std::string_view PartOfFixture(std::string_view function) {
  const std::size_t scope_end = function.rfind("::");
  if (scope_end == std::string_view::npos) return "";
  const std::string_view own = function.substr(scope_end + 2);
  for (const std::string_view hook : {"TestBody", "SetUp", "TearDown", "SetUpTestSuite",
                                      "TearDownTestSuite", "SetUpTestCase", "TearDownTestCase"}) {
    if (own == hook) return hook;
  }
  if (StartsWith(own, "~")) return "destructor";
  const std::string_view scope = function.substr(0, scope_end);
  return scope == own || EndsWith(scope, function.substr(scope_end)) ? "constructor" : "";
}

// What it runs falls to whichever test comes first, or to whichever finds a cache empty.
bool RunsOnce(const SourceLocation& frame) {
  if (frame.module == kPythonModule) {
    return StartsWith(frame.file, "<frozen importlib") ||
           StartsWithAny(frame.function,
                         {"torch._dynamo.convert_frame._compile",
                          "torch._inductor.runtime.triton_heuristics.CachingAutotuner.autotune_",
                          "torch._inductor.runtime.benchmarking.",
                          "triton.runtime.autotuner.Autotuner._bench"});
  }
  // These initialise a library's global and thread-local variables.
  if (StartsWithAny(frame.function, {"_GLOBAL__sub_I_", "__static_initialization_and_destruction",
                                     "__cxx_global_var_init", "__tls_init"}))
    return true;
  // libstdc++ also runs the task of each std::async and std::packaged_task through call_once.
  const auto names = [&](const char* part) {
    return frame.function.find(part) != std::string::npos;
  };
  return names("call_once") && !names("__future_base") && !IsUsersCode(frame);
}

// Whether a person has written it, and not a compiler.
bool IsInSource(const SourceLocation& frame) {
  if (frame.module == kPythonModule) return !StartsWith(frame.file, "<");
  return !StartsWithAny(frame.function,
                        {"__tcf_", "__do_global_dtors", "__cxx_global_array_dtor", ".omp_"}) &&
         frame.function != "_start";
}

// Empty unless the stack is of a thread that the standard library has started. The task is named
// if it is a Python function.
std::vector<std::string> ChainOfTask(const LastingFrames& frames) {
  std::vector<std::string> chain;
  for (const SourceLocation& frame : frames) {
    if (frame.module == kPythonModule && frame.file.find("-packages/") != std::string::npos)
      chain = {NameInChain(frame)};
    if (StartsWith(frame.module, "libstdc++.") ||
        StartsWithAny(frame.function,
                      {"execute_native_thread_routine", "threading.Thread._bootstrap"})) {
      chain.emplace_back(kOtherThread);
      return chain;
    }
  }
  return {};
}

}  // namespace

// The innermost frame whose line is in a loop, if the source of every frame up to it shows that
// this is the only loop around the query.
const FindingMaker::Frame* FindingMaker::LoopAroundQuery(
    const std::vector<const Frame*>& frames) const {
  bool has_query = false;
  for (const Frame* frame : frames) {
    const SourceLocation& location = *frame->location;
    if (!has_query && location.line == 0) continue;  // CUDA's own.
    if (!std::exchange(frame->was_read, true)) {
      std::ifstream source(folder_ / FileOnDisk(location.file));
      frame->source = ReadLineOfLoop(
          source, location.module == kPythonModule ? Language::kPython : Language::kCpp,
          location.line);
    }
    if (frame->runs_tests || !frame->source || (!has_query && !frame->source->names_query)) break;
    if (frame->source->repeats) return frame;
    has_query = true;
  }
  return nullptr;
}

const FindingMaker::Frame& FindingMaker::FrameAt(const SourceLocation& location) {
  Frame& frame = frames_[&location];
  if (frame.location != nullptr) return frame;
  frame.location = &location;
  frame.name = NameInChain(location);
  frame.part_of_fixture = PartOfFixture(frame.name);
  frame.is_googletests = StartsWith(frame.name, "testing::");
  frame.is_under_test = IsUsersCode(location) && IsInSource(location) && !frame.is_googletests;
  frame.runs_tests = RunsTests(frame.name);
  frame.runs_once = RunsOnce(location);
  frame.in_test_file =
      StartsWith(location.file, "<doctest ") ||
      std::any_of(test_files_.begin(), test_files_.end(), [&](const std::string& file) {
        return IsSameFile(folder_, location.file, file);
      });
  return frame;
}

// A fixture may be in a header that defines no test. GoogleTest calls its functions, directly or
// through the same function of a class that derives from it.
std::vector<std::string_view> FindingMaker::FixtureFilesAmong(
    const std::vector<const Frame*>& frames) {
  std::vector<std::string_view> files;
  const Frame* caller = nullptr;
  const Frame* entered = nullptr;  // The latest that GoogleTest has called.
  for (auto outer = frames.rbegin(); outer != frames.rend(); ++outer) {
    const Frame& frame = **outer;
    if (caller != nullptr && frame.name == caller->name) continue;
    const std::string_view part = frame.part_of_fixture;
    const bool is_object = part == "constructor" || part == "destructor";
    const bool is_entered = caller != nullptr && !part.empty() && !frame.is_googletests &&
                            (is_object ? caller->runs_tests : caller->is_googletests);
    // A test's class has no members, but a fixture's constructor also calls those of its own.
    const bool is_base = entered != nullptr && entered->part_of_fixture == part &&
                         (is_object ? caller == entered && entered->in_test_file
                                    : caller->part_of_fixture == part && !files.empty() &&
                                          caller->location->file == files.back());
    if (is_entered) entered = &frame;
    if ((is_entered || is_base) && !frame.location->file.empty())
      files.push_back(frame.location->file);
    caller = &frame;
  }
  return files;
}

const FindingMaker::Made& FindingMaker::MadeOf(const Sighting& sighting) {
  std::vector<const SourceLocation*> stack;
  stack.reserve(sighting.frames.size());
  for (const SourceLocation& frame : sighting.frames) stack.push_back(&frame);
  const auto [entry, is_new] = made_.try_emplace(
      {std::move(stack), sighting.rule, sighting.call.name.str(), sighting.avoided});
  if (is_new) entry->second = Make(sighting);
  return entry->second;
}

bool FindingMaker::Avoids(const Sighting& sighting) {
  return sighting.avoided && !(sighting.QueriesForAWait() && MadeOf(sighting).is_written_to_poll);
}

const std::optional<AuditFinding>& FindingMaker::FindingOf(const Sighting& sighting,
                                                           ChainFrames* in_chain) {
  const Made& made = MadeOf(sighting);
  if (in_chain == nullptr) return made.finding;
  *in_chain = made.in_chain;
  for (ChainFrame& frame : *in_chain) {
    const auto later = sighting.later_objects.find(frame.location);
    if (later != sighting.later_objects.end()) frame.earlier_objects = later->second;
  }
  return made.finding;
}

FindingMaker::Made FindingMaker::Make(const Sighting& sighting) {
  const Blame blame = BlameFor(sighting.call, sighting.frames);
  // Such a library keeps what it allocates for later calls, in whichever test comes first.
  if (sighting.rule == AuditRule::kLeak && blame.library_is_closed) return {};
  std::vector<const Frame*> frames;
  frames.reserve(sighting.frames.size());
  for (const SourceLocation& location : sighting.frames) {
    if (frames.emplace_back(&FrameAt(location))->runs_once) return {};
  }
  const std::vector<std::string_view> fixture_files = FixtureFilesAmong(frames);
  const auto ends_chain = [&](const Frame& frame) {
    return frame.runs_tests || frame.in_test_file ||
           std::count(fixture_files.begin(), fixture_files.end(), frame.location->file) > 0;
  };

  Made made;
  std::vector<std::string> chain;
  auto frame = std::find_if(frames.begin(), frames.end(),
                            [&](const Frame* one) { return one->location == blame.site; });
  for (; frame != frames.end() && !ends_chain(**frame); ++frame) {
    const std::string& name = (*frame)->name;
    if (!(*frame)->is_under_test) continue;
    made.in_chain.push_back({(*frame)->location});
    // How deep a recursion goes depends on the data.
    if (std::count(chain.begin(), chain.end(), name) == 0) chain.push_back(name);
  }
  if (const Frame* loop = sighting.QueriesForAWait() ? LoopAroundQuery(frames) : nullptr) {
    const LineOfLoop line = loop->source.value_or(LineOfLoop());
    const bool is_tests = std::find(frame, frames.end(), loop) != frames.end();
    if (is_tests && line.decides && !sighting.avoided) return {};
    made.is_written_to_poll = !is_tests && line.names_query && line.repeats_until_ready;
  }
  // A step of PyTorch's backward pass is there because of code under test, whoever runs the pass.
  const bool in_backward = !frames.empty() && frames.front()->location->module == kOperatorModule;
  // Nothing shows that a test made such a call itself.
  if (blame.site == nullptr && !blame.library_is_closed) chain = ChainOfTask(sighting.frames);
  if (chain.empty() && !in_backward) return {};
  if (!blame.library.empty()) chain.insert(chain.begin(), blame.library);
  made.finding = {sighting.rule, sighting.call.name.str(), std::move(chain)};
  return made;
}

}  // namespace gpuexpect::detail
