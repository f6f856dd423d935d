#include "analysis/races/access_history.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

namespace gpuexpect::detail {
namespace {

// Each set is one access, and one node.
class History {
 public:
  void Add(const ByteSet& bytes) {
    history_.Add(0, {count_, count_, std::make_shared<ByteSet>(bytes)}, NarrowStripeOf(bytes));
    ++count_;
  }
  [[nodiscard]] std::multiset<Index> Near(const ByteSet& bytes,
                                          Index first_out_of_order = 0) const {
    std::multiset<Index> near;
    history_.ForEachNear(
        bytes, NarrowStripeOf(bytes), [&](Index node) { return node < first_out_of_order; },
        [&](const AccessHistory::Entry& entry) { near.insert(entry.access); });
    return near;
  }

 private:
  AccessHistory history_;
  Index count_ = 0;
};

TEST(AccessHistories, GiveEachSetThatSharesAByteOnce) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  History history;
  std::vector<ByteSet> sets;
  for (int round = 0; round < 600; ++round) {
    std::vector<ByteRange> ranges;
    const std::uint64_t stride = 8 * (1 + (random() % 6));
    for (auto patterns = 1 + (random() % 2); patterns > 0; --patterns) {
      const std::uint64_t length = 1 + (random() % 5);
      for (std::uint64_t at = random() % 700, left = 1 + (random() % 12); left > 0;
           --left, at += stride)
        ranges.push_back({at, at + length});
    }
    const ByteSet bytes = SetOf(ranges);
    const std::multiset<Index> near = history.Near(bytes);
    for (Index earlier = 0; earlier < SizeOf(sets); ++earlier) {
      if (FirstCommon(sets[earlier], bytes)) {
        ASSERT_EQ(near.count(earlier), 1U);
      }
    }
    history.Add(sets.emplace_back(bytes));
  }
}

constexpr std::uint64_t kColumns = 2000;
constexpr std::uint64_t kPitch = 16 * kColumns;

TEST(AccessHistories, PassOverTheOtherColumnsOfAMatrix) {
  const auto plain = [](std::uint64_t start) { return ByteSet{{start, 4, kPitch, 64}}; };
  const auto two_members = [](std::uint64_t start) {
    ByteSet bytes;
    for (std::uint64_t row = 0; row < 8; ++row) bytes.push_back({start + (row * kPitch), 4, 8, 2});
    return bytes;
  };
  for (const auto column : {+plain, +two_members}) {
    History history;
    std::size_t visits = 0;
    for (std::uint64_t at = 0; at < kColumns; ++at) {
      visits += history.Near(column(16 * at)).size();
      history.Add(column(16 * at));
    }
    EXPECT_EQ(visits, 0U);
  }
}

TEST(AccessHistories, PassOverAllButTheNeighboursOfATile) {
  constexpr std::uint64_t kRows = 16;
  History history;
  for (std::uint64_t at = 0; at < 2500; ++at) {
    const ByteSet tile{{(at / 50 * kRows * kPitch) + (at % 50 * 64), 64, kPitch, kRows}};
    ASSERT_LE(history.Near(tile).size(), 2U);
    history.Add(tile);
  }
}

TEST(AccessHistories, PassOverColumnsThatAreInOrderWithARow) {
  History history;
  for (std::uint64_t at = 0; at < kColumns; ++at) history.Add({{16 * at, 16, kPitch, 64}});
  history.Add({{0, kPitch}});
  EXPECT_THAT(history.Near({{5 * kPitch, kPitch}}, kColumns), testing::IsEmpty());
  EXPECT_EQ(history.Near({{5 * kPitch, kPitch}}).size(), kColumns);
}

}  // namespace
}  // namespace gpuexpect::detail
