#include "trace/byte_set.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gpuexpect::detail {
namespace {

ByteSet::const_iterator FirstEndingAfter(const ByteSet& set, std::uint64_t address) {
  return std::partition_point(set.begin(), set.end(),
                              [&](const ByteRun& run) { return run.End() <= address; });
}

// The number of the run's first piece that ends after the address, or its count.
std::uint64_t PieceFrom(const ByteRun& run, std::uint64_t address) {
  if (address >= run.End()) return run.count;
  if (address < run.start + run.length) return 0;
  return ((address - run.start - run.length) / run.stride) + 1;
}

ByteRange PieceOf(const ByteRun& run, std::uint64_t number) {
  const std::uint64_t begin = run.start + (number * run.stride);
  return {begin, begin + run.length};
}

std::optional<ByteRange> FirstCommon(const ByteRun& sparse, const ByteRun& dense) {
  // After that many pieces the two lie against each other as they did before.
  std::uint64_t tries =
      2 + (sparse.stride == 0 ? 0 : dense.stride / std::gcd(sparse.stride, dense.stride));
  for (std::uint64_t at = PieceFrom(sparse, dense.start); at < sparse.count && tries > 0;
       ++at, --tries) {
    const ByteRange piece = PieceOf(sparse, at);
    const std::uint64_t number = PieceFrom(dense, piece.begin);
    if (number == dense.count) break;
    const ByteRange other = PieceOf(dense, number);
    if (other.begin < piece.end)
      return ByteRange{std::max(piece.begin, other.begin), std::min(piece.end, other.end)};
  }
  return std::nullopt;
}

void AddClipped(const ByteRun& run, ByteRange range, ByteSet& set) {
  const auto add_part = [&](std::uint64_t number) {
    const ByteRange piece = PieceOf(run, number);
    const std::uint64_t begin = std::max(piece.begin, range.begin);
    const std::uint64_t end = std::min(piece.end, range.end);
    if (begin < end) set.push_back({begin, end - begin});
  };
  std::uint64_t first = PieceFrom(run, range.begin);
  const std::uint64_t cut = PieceFrom(run, range.end);
  if (first < cut && PieceOf(run, first).begin < range.begin) add_part(first++);
  if (const std::uint64_t whole = cut - first; whole > 0)
    set.push_back({PieceOf(run, first).begin, run.length, whole > 1 ? run.stride : 0, whole});
  if (cut < run.count) add_part(cut);
}

}  // namespace

void ByteSetBuilder::Add(ByteRange range) {
  if (range.begin > open_.end) {
    Flush();
    open_ = range;
  }
  open_.end = std::max(open_.end, range.end);
}

void ByteSetBuilder::Flush() {
  const std::uint64_t length = open_.end - open_.begin;
  if (length == 0) return;
  if (!set_.empty() && set_.back().length == length) {
    ByteRun& last = set_.back();
    if (last.count == 1) last.stride = open_.begin - last.start;
    if (open_.begin == last.start + (last.count * last.stride)) {
      ++last.count;
      return;
    }
  }
  set_.push_back({open_.begin, length});
}

ByteSet ByteSetBuilder::Take() {
  Flush();
  open_ = {};
  return std::exchange(set_, {});
}

ByteSet SetOf(std::vector<ByteRange> ranges) {
  std::sort(ranges.begin(), ranges.end(),
            [](ByteRange a, ByteRange b) { return a.begin < b.begin; });
  ByteSetBuilder builder;
  for (const ByteRange range : ranges) builder.Add(range);
  return builder.Take();
}

std::optional<ByteRange> FirstFrom(const ByteSet& set, std::uint64_t address) {
  const auto run = FirstEndingAfter(set, address);
  if (run == set.end()) return std::nullopt;
  const ByteRange piece = PieceOf(*run, PieceFrom(*run, address));
  return ByteRange{std::max(piece.begin, address), piece.end};
}

ByteSet Clipped(const ByteSet& set, ByteRange range) {
  ByteSet clipped;
  for (auto run = FirstEndingAfter(set, range.begin); run != set.end() && run->start < range.end;
       ++run)
    AddClipped(*run, range, clipped);
  return clipped;
}

std::optional<ByteRange> FirstCommon(const ByteSet& a, const ByteSet& b) {
  if (a.empty() || b.empty()) return std::nullopt;
  auto x = FirstEndingAfter(a, b.front().start);
  auto y = FirstEndingAfter(b, a.front().start);
  for (; x != a.end() && y != b.end(); ++(x->End() < y->End() ? x : y)) {
    const bool x_is_sparser = x->count == 1 || (y->count > 1 && x->stride >= y->stride);
    if (const auto common = x_is_sparser ? FirstCommon(*x, *y) : FirstCommon(*y, *x)) return common;
  }
  return std::nullopt;
}

Stripe StripeOf(const ByteSet& set, std::uint64_t period) {
  const ByteRange hull = HullOf(set);
  if (period == 0) return {0, hull.begin, hull.end - hull.begin};
  std::uint64_t width = 0;
  for (auto run = set.begin(); run != set.end() && width < period; ++run) {
    const std::uint64_t extent = run->stride % period == 0 ? run->length : run->End() - run->start;
    width = std::max(width, ((run->start - hull.begin) % period) + extent);
  }
  return {period, hull.begin % period, std::min(width, period)};
}

// Where a row has two pieces, they make a run, and the rows are as far apart as the runs.
Stripe NarrowStripeOf(const ByteSet& set) {
  const auto share = [](Stripe stripe) {
    return stripe.period == 0
               ? 1
               : static_cast<double>(stripe.width) / static_cast<double>(stripe.period);
  };
  Stripe narrowest = StripeOf(set, 0);
  const auto start_of = [&](std::size_t run) { return set[run < set.size() ? run : 0].start; };
  for (const std::uint64_t period :
       {set.front().stride, start_of(1) - start_of(0), start_of(2) - start_of(0)}) {
    if (const Stripe stripe = StripeOf(set, period); share(stripe) < share(narrowest))
      narrowest = stripe;
  }
  return narrowest;
}

std::array<ByteRange, 2> OffsetsNear(Stripe stripe, std::uint64_t width) {
  const auto [period, offset, own_width] = stripe;
  const std::uint64_t before = width - 1;
  if (period == 0) return {{{offset - std::min(offset, before), offset + own_width}}};
  if (before >= period - own_width) return {{{0, period}}};
  const std::uint64_t first = offset >= before ? offset - before : period - (before - offset);
  const std::uint64_t count = before + own_width;
  const std::uint64_t until_wrap = std::min(count, period - first);
  return {{{first, first + until_wrap}, {0, count - until_wrap}}};
}

}  // namespace gpuexpect::detail
