// What the host makes of the cells that the device sends.
#include "capture/access/launch_bytes.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "capture/access/tensor_tiles.h"
#include "code/cubin.h"

namespace gpuexpect::detail {
namespace {

using shadow::Form;
using shadow::Touch;
using testing::ElementsAre;
using testing::FieldsAre;

shadow::Cell CellOf(Form form, shadow::Word page, unsigned first, unsigned end) {
  const shadow::Word key =
      (shadow::Word{static_cast<unsigned>(Touch::kWrite)} << shadow::kTouchShift) |
      (shadow::Word{static_cast<unsigned>(form)} << shadow::kFormShift) | page;
  return {0, key, shadow::kNoSite, first, end, {}};
}

shadow::Cell CellOf(shadow::Word page, std::uint32_t each_word) {
  shadow::Cell cell = CellOf(Form::kBytes, page, 0, 0);
  std::fill(std::begin(cell.bits), std::end(cell.bits), each_word);
  return cell;
}

TEST(LaunchBytes, JoinsPagesThatComeInAnyOrderOrTwice) {
  LaunchBytes bytes;
  bytes.Add(CellOf(Form::kSectors, 3, 0, 1));
  bytes.Add(CellOf(Form::kSectors, 2, 4000, 4096));
  bytes.Add(CellOf(Form::kSectors, 2, 3999, 4001));
  EXPECT_THAT(bytes.Take(0, true),
              ElementsAre(FieldsAre(AccessKind::kWrite, Unseen::kNothing,
                                    ElementsAre(ByteRun{((2 * 4096UL) + 3999) * 32, 98UL * 32}),
                                    shadow::kNoSite)));
}

TEST(LaunchBytes, KeepsInterleavedElementsAsOneRun) {
  LaunchBytes bytes;
  for (unsigned page = 1; page <= 100; ++page) bytes.Add(CellOf(page, 0xf0f0f0f0));
  EXPECT_THAT(bytes.Take(0, true).at(0).bytes, ElementsAre(ByteRun{4100, 4, 8, 51200}));
}

TEST(LaunchBytes, KeepsOnlyThePagesOfWhatIsTooScattered) {
  LaunchBytes bytes;
  for (unsigned page = 1; page <= 2000; ++page) bytes.Add(CellOf(page, 0x0d));
  EXPECT_THAT(bytes.Take(0, true),
              ElementsAre(FieldsAre(AccessKind::kWrite, Unseen::kTooScattered,
                                    ElementsAre(ByteRun{4096, 2000UL * 4096}), shadow::kNoSite)));
}

TEST(LaunchBytes, SaysWhenTheTableWasFullOrTheHeapWasUsed) {
  LaunchBytes bytes;
  bytes.Add(CellOf(Form::kBytes, 1, 0, 1));
  const std::vector<Touched> touched = bytes.Take(shadow::kFoundNoRoom | shadow::kUsedHeap, true);
  ASSERT_EQ(touched.size(), 2U);
  EXPECT_EQ(touched[0].unseen, Unseen::kDeviceHeap);
  EXPECT_EQ(touched[1].unseen, Unseen::kNoRoom);
  EXPECT_TRUE(touched[1].bytes.empty());
}

TEST(LaunchBytes, TrustsNoTileUnlessTheDriversMapsCanBeRead) {
  LaunchBytes bytes;
  bytes.Add(CellOf(Form::kTile, 1, 0, 0));
  EXPECT_THAT(bytes.Take(0, false), ElementsAre(FieldsAre(AccessKind::kRead, Unseen::kTensorLoad,
                                                          testing::IsEmpty(), shadow::kNoSite)));
}

TEST(MachineCode, ShowsTensorCopiesOnEachArchitecture) {
  for (const std::string architecture : {"90", "100", "120"}) {
    std::ostringstream read;
    read << std::ifstream(CUBINS "/tensor_copies_" + architecture + ".cubin").rdbuf();
    const std::string file = read.str();
    const Cubin cubin = ReadCubin(file);
    int kernels = 0;
    for (const MachineCode& code : cubin.code) {
      if (!code.is_kernel) continue;
      ++kernels;
      EXPECT_THAT(TensorCopiesIn(code.bytes),
                  FieldsAre(code.function == "loads",
                            code.function == "stores" || code.function == "reduces"))
          << code.function << " for " << architecture;
    }
    EXPECT_EQ(kernels, 4);
  }
}

}  // namespace
}  // namespace gpuexpect::detail
