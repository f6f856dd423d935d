// A set of addresses, which stays small for the regular patterns that kernels and 2D copies have.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace gpuexpect::detail {

// From `begin` up to, but without, `end`.
struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

// `count` pieces of `length` bytes, each `stride` bytes after the one before. The stride is more
// than the length, or zero for a single piece.
struct ByteRun {
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t stride = 0;
  std::uint64_t count = 1;

  [[nodiscard]] std::uint64_t End() const { return start + ((count - 1) * stride) + length; }
  bool operator==(const ByteRun& other) const {
    return start == other.start && length == other.length && stride == other.stride &&
           count == other.count;
  }
};

// Each run starts where the one before it has ended, or later.
using ByteSet = std::vector<ByteRun>;

class ByteSetBuilder {
 public:
  // No range may begin before the one before it does. They may overlap.
  void Add(ByteRange range);
  [[nodiscard]] std::size_t runs() const { return set_.size(); }
  ByteSet Take();

 private:
  void Flush();

  ByteSet set_;
  ByteRange open_;
};

// The ranges may come in any order.
ByteSet SetOf(std::vector<ByteRange> ranges);

// From the first byte to the last. The set must not be empty.
inline ByteRange HullOf(const ByteSet& set) { return {set.front().start, set.back().End()}; }

// The first bytes of the set at or after the address, as far as one piece goes.
std::optional<ByteRange> FirstFrom(const ByteSet& set, std::uint64_t address);

ByteSet Clipped(const ByteSet& set, ByteRange range);

// The first bytes that both have, as far as one piece of each goes.
std::optional<ByteRange> FirstCommon(const ByteSet& a, const ByteSet& b);

// `width` bytes from `offset` on, and again after each `period`, as a column of a matrix has them.
// With a period of zero they come only once. Otherwise the offset is less than the period.
struct Stripe {
  std::uint64_t period = 0;
  std::uint64_t offset = 0;
  std::uint64_t width = 0;
};

// A stripe of that period that has every byte of the set, which must not be empty.
Stripe StripeOf(const ByteSet& set, std::uint64_t period);
// The same with the period that the set itself repeats with, or zero if it has none.
Stripe NarrowStripeOf(const ByteSet& set);

// The offsets at which a stripe of the same period, and of at most that width, can meet this one.
std::array<ByteRange, 2> OffsetsNear(Stripe stripe, std::uint64_t width);

}  // namespace gpuexpect::detail
