// `gpuexpect code` on what nvcc really makes, and the reasons that tests get from the same code.
#include <cuda_occupancy.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "code/builds.h"
#include "code/cubin.h"
#include "code/extraction.h"
#include "code/instructions.h"
#include "code/loaded_code.h"
#include "code/occupancy.h"
#include "code/tools.h"
#include "report/comparison.h"
#include "support/command.h"
#include "support/prefixes.h"
#include "support/processes.h"
#include "support/program.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// Both are compressed, and have machine code for five architectures.
constexpr const char* kSoundObject = PLANTED_LOSSES "_before.o";
constexpr const char* kLossyObject = PLANTED_LOSSES "_now.o";

class MachineCodeTest : public ProcessesTest {
 protected:
  static CommandResult Code(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {GPUEXPECT_COMMAND, "code"});
    return RunCommand(arguments);
  }

  // Gives the file's path.
  [[nodiscard]] std::string Compile(const std::string& file, const std::string& source,
                                    std::vector<std::string> options) const {
    WriteFile(work_ / (file + ".cu"), source);
    options.insert(options.begin(),
                   {NVCC, "-ccbin", "g++", work_ / (file + ".cu"), "-o", work_ / file});
    const CommandResult result = RunCommand(options);
    EXPECT_EQ(result.status, 0) << result.output;
    return work_ / file;
  }

  [[nodiscard]] std::string CubinFor90(const char* object) const {
    for (const ExtractedFile& cubin :
         Extract(object, work_ / std::filesystem::path(object).stem().string()).cubins) {
      if (cubin.architecture == "sm_90") return ReadFile(cubin.file);
    }
    return "";
  }

  const TemporaryFolder work_;
  const ScopedVariable path_{"PATH", (NVCC_FOLDER ":" + std::string(std::getenv("PATH"))).c_str()};
};

TEST_F(MachineCodeTest, EachPlantedLossIsFoundForEachArchitectureAndNothingElse) {
  const CommandResult result =
      Code({kLossyObject, "--against", kSoundObject, "--json", work_ / "result.json"});
  EXPECT_EQ(result.status, 1) << result.output;
  const auto json = nlohmann::json::parse(ReadFile(work_ / "result.json"));
  std::map<std::string, std::set<std::string>> found;
  std::map<std::string, int> lines;
  for (const nlohmann::json& loss : json["losses"]) {
    const std::string name =
        loss["kernel"].get<std::string>() + " " + loss["figure"].get<std::string>();
    lines[name] = loss["line"];
    for (const nlohmann::json& pair : loss["instances"])
      found[name].insert(pair["new"]["architecture"]);
  }
  const std::set<std::string> all{"sm_75", "sm_80", "sm_90", "sm_100", "sm_120"};
  const decltype(found) planted{
      {"lossy::async_copies async_copies", {"sm_80", "sm_90", "sm_100", "sm_120"}},
      {"lossy::division division_64", all},
      {"lossy::doubles double_precision", all},
      {"lossy::read_only read_only_loads", all},
      {"lossy::registers registers", all},
      {"lossy::shared_memory shared_bytes", all},
      {"lossy::sine sine_or_cosine", all},
      {"lossy::square_root float_square_root", all},
      {"lossy::stack stack_bytes", all},
      {"lossy::tensor_cores tensor_core", all},
      {"lossy::tma tma", {"sm_90", "sm_100", "sm_120"}},
      {"lossy::vectors loads_16", all},
      {"lossy::vectors stores_16", all}};
  // What was planted there can take more registers or stack too.
  for (const char* follows : {"lossy::stack registers", "lossy::sine stack_bytes"})
    found.erase(follows);
  EXPECT_EQ(found, planted);

  const std::string source = ReadFile(SOURCE_FOLDER "/framework/tests/capture/planted_losses.cu");
  const auto line_of = [&](const char* text) {
    return 1 + std::count(source.begin(),
                          source.begin() + static_cast<std::ptrdiff_t>(source.find(text)), '\n');
  };
  EXPECT_EQ(lines["lossy::doubles double_precision"], line_of("*= EITHER(0.1F"));
  EXPECT_EQ(lines["lossy::division division_64"], line_of("(data[0] + by) /"));
  EXPECT_EQ(lines["lossy::sine sine_or_cosine"], line_of("EITHER(__sinf"));
  EXPECT_THAT(result.output,
              Says("lossy::stack (2 instances): it has begun to use local memory",
                   "lossy::vectors: its 16-byte loads became 4-byte loads at ",
                   "harmless::neighbour: it has ", "harmless::old_name became harmless::new_name"));
  EXPECT_THAT(result.output, testing::Not(Says("beside_a_constant")));
}

// Only one instruction of each form is decoded, which rests on an encoding that is not documented.
TEST_F(MachineCodeTest, CountsAreThoseOfAWholeListing) {
  for (const ExtractedFile& cubin : Extract(kSoundObject, work_ / "cubins").cubins) {
    CodeFigures listed;
    std::istringstream lines(RunCudaTool({"nvdisasm", "--print-code", cubin.file}).output);
    for (std::string line; std::getline(lines, line);) {
      const std::optional<ListedInstruction> instruction = InstructionOnLine(line);
      for (const CodeFigure figure : FiguresOfOpcode(instruction ? instruction->opcode : "NOP"))
        ++listed[figure];
    }
    const CubinFunctions functions = ReadFunctions(ReadFile(cubin.file), "");
    Decoder decoder;
    decoder.Learn({&functions});
    CodeFigures counted;
    for (const DeviceFunction& function : functions.functions)
      counted.Include(decoder.FiguresOf(function, functions));
    EXPECT_GT(listed[CodeFigure::kInstructions], 200U);
    for (const CodeFigure figure : Members<CodeFigure>())
      EXPECT_EQ(IsResource(figure) ? 0 : counted[figure], listed[figure])
          << Word(figure) << " for " << cubin.architecture;
  }
}

TEST_F(MachineCodeTest, BaselineAcceptsWhatIsThereAndKeepsOtherArchitectures) {
  const std::string file = work_ / "code.json";
  const auto check = [&](const char* object, const char* architecture, bool update = false) {
    const ScopedVariable setting("GPUEXPECT_UPDATE", update ? "1" : nullptr);
    return Code({object, "--baseline", file, "--arch", architecture});
  };
  EXPECT_EQ(check(kSoundObject, "sm_90").status, 1) << "there is no baseline";
  EXPECT_EQ(check(kSoundObject, "sm_90", true).status, 0);
  EXPECT_EQ(check(kLossyObject, "sm_80").status, 2) << "the baseline lacks that architecture";
  EXPECT_EQ(check(kLossyObject, "sm_80", true).status, 0);
  EXPECT_EQ(check(kLossyObject, "sm_80").status, 0);
  const CommandResult lossy = check(kLossyObject, "sm_90");
  EXPECT_EQ(lossy.status, 1);
  EXPECT_THAT(lossy.output, Says("it has gained a 64-bit division at ", "To accept the change"));
}

TEST_F(MachineCodeTest, CalleeInAnotherObjectCountsAsItsKernels) {
  const std::vector<std::string> apart{"-dc", "-arch=sm_90"};
  const std::string caller = Compile(
      "caller.o", "__device__ float far(float);\n__global__ void near(float* p) { *p = far(*p); }",
      apart);
  const std::string sound =
      Compile("sound.o", "__device__ float far(float x) { return x * 0.1f; }", apart);
  const std::string lossy =
      Compile("lossy.o", "__device__ float far(float x) { return x * 0.1; }", apart);
  ASSERT_EQ(RunCommand({"ar", "rcs", work_ / "libsound.a", caller, sound}).status, 0);
  ASSERT_EQ(RunCommand({NVCC, "-ccbin", "g++", "-arch=sm_90", "-dlink", caller, lossy, "-o",
                        work_ / "linked.o"})
                .status,
            0);
  const CommandResult result =
      Code({work_ / "linked.o", caller, lossy, "--against", work_ / "libsound.a"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output,
              Says("a loss in 1 of 1 kernel", "near: it has gained double precision"));

  ASSERT_EQ(RunCommand({"ar", "rcsT", work_ / "libthin.a", caller, lossy}).status, 0);
  EXPECT_EQ(Code({work_ / "libthin.a", "--against", work_ / "libsound.a"}).status, 1);

  const auto hash_of_kernel_with = [&](const std::string& callee) {
    RunCommand({NVCC, "-ccbin", "g++", "-arch=sm_90", "-dlink", "-cubin", caller, callee, "-o",
                work_ / "linked.cubin"});
    const std::string cubin = ReadFile(work_ / "linked.cubin");
    for (const MachineCode& code : ReadCubin(cubin).code) {
      if (code.is_kernel) return code.hash;
    }
    return std::uint64_t{0};
  };
  EXPECT_NE(hash_of_kernel_with(sound), hash_of_kernel_with(lossy));
}

TEST_F(MachineCodeTest, FileThatIsLeftOverFromAnEarlierBuildHidesNoLoss) {
  const CommandResult result = Code({kSoundObject, kLossyObject, "--against", kSoundObject});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.output, Says(std::string("lossy::doubles is in ") + kSoundObject + " too"));
  const std::string file = work_ / "code.json";
  ASSERT_EQ(Code({kSoundObject, "--baseline", file, "--update"}).status, 0);
  EXPECT_EQ(Code({kSoundObject, kLossyObject, "--baseline", file, "--update"}).status, 0);
  EXPECT_EQ(Code({kSoundObject, kLossyObject, "--baseline", file}).status, 0);
}

TEST_F(MachineCodeTest, CodeThatIsOnlyPtxIsAssembledOrCannotBeJudged) {
  const std::string source = "__global__ void scale(double* p) { *p *= 3; }";
  const std::string ptx = Compile("ptx.o", source, {"-c", "-arch=compute_80"});
  EXPECT_THAT(Code({ptx}).output,
              Says("for sm_80", "scale: it has 1 double-precision instruction"));

  const std::string for_the_link =
      Compile("lto.o", source, {"-dc", "-gencode=arch=compute_90,code=lto_90"});
  std::filesystem::create_directory(work_ / "tools");
  for (const std::string tool : {"cuobjdump", "nvdisasm"})
    std::filesystem::create_symlink(FindCudaTool(tool).front(), work_ / ("tools/" + tool));
  const ScopedVariable without_ptxas("GPUEXPECT_CUDA_TOOLS", (work_ / "tools").c_str());
  const CommandResult result = Code({ptx, for_the_link});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.output, Says("is only PTX", "ptxas was not found", "link-time optimisation"));
  EXPECT_EQ(Code({kSoundObject, for_the_link}).status, 2) << "other code does not stand for it";
}

TEST_F(MachineCodeTest, BadInputIsNamedWithItsCause) {
  const auto refusal = [](const std::vector<std::string>& arguments) {
    const CommandResult result = Code(arguments);
    EXPECT_EQ(result.status, 2) << result.output;
    return result.output;
  };
  const std::string object = ReadFile(kSoundObject);
  WriteFile(work_ / "cut.o", object.substr(0, object.size() / 2));
  EXPECT_THAT(refusal({work_ / "cut.o"}), Says("cut.o is damaged"));
  EXPECT_THAT(refusal({work_.path()}), Says("cut.o is damaged"));
  EXPECT_THAT(refusal({"/bin/sh"}), Says("/bin/sh has no device code"));
  EXPECT_THAT(refusal({work_ / "absent"}), Says("there is no file"));
  EXPECT_THAT(refusal({kSoundObject, "--arch", "sm_61"}), Says("matches no architecture", "sm_75"));
  EXPECT_THAT(refusal({kSoundObject, "--baseline", work_ / "a.json", "--json", work_ / "a.json"}),
              Says("would replace the baseline"));
  WriteFile(work_ / "libcublas.so.13", object);
  EXPECT_THAT(refusal({work_ / "libcublas.so.13"}), Says("closed libraries"));
  const ScopedVariable without_tools("GPUEXPECT_CUDA_TOOLS", work_.path().c_str());
  EXPECT_THAT(refusal({kSoundObject}), Says("cuobjdump was not found", "pip install"));
}

TEST_F(MachineCodeTest, DamagedCubinIsReadOrRefused) {
  const std::string clean = CubinFor90(kLossyObject);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    std::string bytes = clean;
    // The tables of symbols and of sections are at its two ends.
    for (int change = 0; change < 20; ++change) {
      const std::size_t depth = random() % 12'000;
      bytes[change % 2 == 0 ? depth : bytes.size() - 1 - depth] = static_cast<char>(random());
    }
    try {
      ReadFunctions(bytes, "");
    } catch (const CannotJudge&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(0), testing::Lt(200)));
}

// One launch of the cubin's kernel that has `kernel` in its name.
Program LaunchOf(const std::string& cubin, const std::string& kernel, Nanos us) {
  Program p;
  for (const MachineCode& code : ReadCubin(cubin).code) {
    if (!Contains(code.function, kernel)) continue;
    p.Launch(Demangle(code.function), p.AddStream("A")).Runs(1000, 1000 + us);
    p.pass.ops.back().code = Name(FingerprintOfCode(code.hash));
  }
  p.pass.conditions = CalmConditions(100 * kMicrosecond);
  return p;
}

Trace Launching(const std::string& cubin, const std::string& kernel, Nanos us) {
  return LaunchOf(cubin, kernel, us).ToTrace(10);
}

TEST_F(MachineCodeTest, ReasonHasTheKernelsOwnLineThoughItsModuleIsGoneAndAnotherHasItsCode) {
  const auto cubin = [&](const std::string& file, const std::string& kernel, const char* factor) {
    const std::string source = "__global__ void " + kernel + "(float* x) { *x *= " + factor + "; }";
    return ReadFile(Compile(file, source, {"-cubin", "-arch=sm_90", "-lineinfo"}));
  };
  const std::string sound = cubin("sound", "fade", "0.3f");
  const std::string lossy = cubin("lossy", "fade", "0.3");
  KeepCubin(11, sound);
  Store({Launching(sound, "fade", 100)});
  KeepCubin(12, lossy);
  ForgetCubin(12);
  KeepCubin(13, cubin("other", "twin", "0.3"));
  EXPECT_THAT(
      Judge({Launching(lossy, "fade", 150)}).text,
      testing::ContainsRegex("^fade is 50% slower: [^\n]*double precision at [^\n]*lossy.cu:1"));
}

TEST_F(MachineCodeTest, SameCodeIsNotSaidOfOtherSharedMemoryNorOfCodeThatIsNotKnown) {
  const std::string sound = CubinFor90(kSoundObject);
  const auto judged = [&](const Program& before, const Program& now) {
    Store({before.ToTrace(10)});
    return Judge({now.ToTrace(10)}).text;
  };
  Program before = LaunchOf(sound, "vectors", 100);
  Program now = LaunchOf(sound, "vectors", 150);
  before.pass.ops[0].resources = {16, 0, 0, 0, 1};
  now.pass.ops[0].resources = {16, 0, 100'000, 0, 1};
  EXPECT_THAT(judged(before, now), testing::AllOf(Says("50% slower"), Not(Says("are the same"))));

  now.pass.ops[0].resources = before.pass.ops[0].resources;
  for (Program* p : {&before, &now}) {
    p->Launch(p->pass.ops[0].name.str(), 0).Runs(2000, 2001);
    p->pass.ops[1].resources = p->pass.ops[0].resources;
  }
  EXPECT_THAT(judged(before, now), testing::AllOf(Says("slower"), Not(Says("are the same"))));
}

TEST_F(MachineCodeTest, SlowerKernelGetsItsReasonInABaselineAndAComparison) {
  const std::string sound = CubinFor90(kSoundObject);
  const std::string lossy = CubinFor90(kLossyObject);
  KeepCubin(1, sound);
  {
    const ScopedVariable for_another_process(kCubinsVariable, work_.path().c_str());
    KeepCubin(2, lossy);
  }
  KeepCubinsIn(work_.path());

  Store({Launching(sound, "vectors", 100)});
  EXPECT_THAT(
      Judge({Launching(lossy, "vectors", 150)}).text,
      testing::ContainsRegex("^lossy::vectors is 50% slower: its 16-byte loads became 4-byte "
                             "loads at [^\n]*planted_losses.cu:[0-9]+\n"));
  EXPECT_THAT(Judge({Launching(sound, "vectors", 150)}).text,
              testing::StartsWith(
                  "lossy::vectors is 50% slower: its machine code and launch shape are the same"));

  PairedTest test({});
  const auto run = [](Trace trace) {
    return TestRun{{std::make_shared<const Trace>(std::move(trace))}, std::nullopt};
  };
  do {
    test.Add({run(Launching(lossy, "unrolled", 100)), run(Launching(sound, "unrolled", 150))});
  } while (test.NeedsMorePairs());
  TestChange change = test.Judge();
  change.records.front().ExplainByCode();
  EXPECT_THAT(ComparisonText({{}, {}, {change}, 0, {}}),
              Says("unrolled is 50% slower: it has 2 more 16-byte loads"));
}

TEST(OccupancyWithNoGpu, IsThatOfCudasCalculator) {
  struct Gpu {
    int capability;
    int threads;
    std::size_t shared_kibibytes;
  };
  for (const Gpu gpu :
       {Gpu{75, 1024, 64}, Gpu{80, 2048, 164}, Gpu{86, 1536, 100}, Gpu{89, 1536, 100},
        Gpu{90, 2048, 228}, Gpu{100, 2048, 228}, Gpu{120, 1536, 100}}) {
    cudaOccDeviceProp device;
    device.computeMajor = gpu.capability / 10;
    device.computeMinor = gpu.capability % 10;
    device.maxThreadsPerBlock = 1024;
    device.maxThreadsPerMultiprocessor = gpu.threads;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32;
    device.numSms = 1;
    device.sharedMemPerBlock = std::size_t{48} << 10U;
    device.sharedMemPerMultiprocessor = gpu.shared_kibibytes << 10U;
    device.reservedSharedMemPerBlock = gpu.capability >= 80 ? 1024 : 0;
    device.sharedMemPerBlockOptin =
        device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (int round = 0; round < 500; ++round) {
      CodeFigures kernel;
      kernel[CodeFigure::kRegisters] = static_cast<std::uint32_t>(8 + (random() % 248));
      kernel[CodeFigure::kSharedBytes] =
          static_cast<std::uint32_t>(round % 2 == 0 ? 0 : random() % 49152);
      kernel[CodeFigure::kBlockThreads] = static_cast<std::uint32_t>(32 * (1 + (random() % 8)));
      cudaOccFuncAttributes attributes;
      attributes.maxThreadsPerBlock = 1024;
      attributes.numRegs = static_cast<int>(kernel[CodeFigure::kRegisters]);
      attributes.sharedSizeBytes = kernel[CodeFigure::kSharedBytes];
      const auto threads = static_cast<int>(kernel[CodeFigure::kBlockThreads]);
      const cudaOccDeviceState state;
      cudaOccResult result{};
      ASSERT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &attributes, &state,
                                                        threads, 0),
                CUDA_OCC_SUCCESS);
      ASSERT_EQ(ResidentWarps(kernel, gpu.capability),
                result.activeBlocksPerMultiprocessor * threads / 32)
          << "sm_" << gpu.capability << " " << FiguresText(kernel);
    }
  }
}

}  // namespace
}  // namespace gpuexpect::detail
