#include "code/losses.h"

#include <utility>

#include "code/occupancy.h"

namespace gpuexpect::detail {
namespace {

// As doublings of a byte.
constexpr unsigned kWordWidth = 2;
constexpr unsigned kVectorWidth = 4;

// How many loads or stores it has, from one width up to another.
std::int64_t Accesses(const CodeFigures& kernel, CodeFigure narrowest, unsigned from,
                      unsigned to = kAccessWidths - 1) {
  std::int64_t count = 0;
  for (unsigned width = from; width <= to; ++width) count += kernel[Widened(narrowest, width)];
  return count;
}

unsigned Widest(const CodeFigures& kernel, CodeFigure narrowest) {
  unsigned width = kAccessWidths - 1;
  while (width > 0 && kernel[Widened(narrowest, width)] == 0) --width;
  return width;
}

// The routine that does the same for a wider type, or else that routine itself.
CodeFigure SlowerForm(CodeFigure routine) {
  switch (routine) {
    case CodeFigure::kDivision16:
      return CodeFigure::kDivision64;
    case CodeFigure::kFloatDivision:
      return CodeFigure::kDoubleDivision;
    case CodeFigure::kFloatSquareRoot:
      return CodeFigure::kDoubleSquareRoot;
    case CodeFigure::kSineOrCosine:
      return CodeFigure::kMathRoutine;
    default:
      return routine;
  }
}

class LossFinder {
 public:
  LossFinder(const CodeFigures& before, const CodeFigures& now) : before_(before), now_(now) {}

  std::vector<CodeLoss> Find(int compute_capability) && {
    AddIf(HasLostAll(CodeFigure::kTensorCore), LossKind::kLostUnits, CodeFigure::kTensorCore);
    // TMA is the newer way to copy.
    AddIf(HasLostAll(CodeFigure::kAsyncCopies) && Growth(CodeFigure::kTma) <= 0,
          LossKind::kLostUnits, CodeFigure::kAsyncCopies);
    AddIf(HasLostAll(CodeFigure::kTma), LossKind::kLostUnits, CodeFigure::kTma);
    // Such a routine loads from tables of its own, and takes those loads with it.
    const bool has_same_tables =
        !HasLostAll(CodeFigure::kMathRoutine) && !HasLostAll(CodeFigure::kSineOrCosine);
    if (has_same_tables) AddNarrower(CodeFigure::kLoads1, CodeFigure::kStores1);
    AddNarrower(CodeFigure::kStores1, CodeFigure::kLoads1);
    if (has_same_tables &&
        MakesUpFor(Growth(CodeFigure::kPlainLoads), -Growth(CodeFigure::kReadOnlyLoads)) &&
        Widest(now_, CodeFigure::kLoads1) <= Widest(before_, CodeFigure::kLoads1))
      losses_.push_back(
          {LossKind::kNarrowerAccesses, CodeFigure::kReadOnlyLoads, CodeFigure::kPlainLoads});
    AddIf(IsNew(CodeFigure::kDoublePrecision), LossKind::kDoublePrecision,
          CodeFigure::kDoublePrecision);
    for (const CodeFigure figure : Members<CodeFigure>())
      AddIf(IsRoutine(figure) && IsNew(figure) && before_[SlowerForm(figure)] == 0,
            LossKind::kSlowRoutines, figure);
    if (Growth(CodeFigure::kStackBytes) > 0)
      losses_.push_back(
          {LossKind::kLocalMemory, CodeFigure::kStackBytes, CodeFigure::kLocalAccesses});
    AddOccupancy(compute_capability);
    return std::move(losses_);
  }

 private:
  [[nodiscard]] std::int64_t Growth(CodeFigure figure) const {
    return std::int64_t{now_[figure]} - before_[figure];
  }
  [[nodiscard]] bool IsNew(CodeFigure figure) const {
    return before_[figure] == 0 && now_[figure] > 0;
  }
  [[nodiscard]] bool HasLostAll(CodeFigure figure) const {
    return before_[figure] > 0 && now_[figure] == 0;
  }
  // The compiler leaves out a few accesses that nothing needs, once it sees each by itself.
  static bool MakesUpFor(std::int64_t gained, std::int64_t lost) {
    return lost > 0 && 4 * gained >= 3 * lost;
  }

  void AddIf(bool holds, LossKind kind, CodeFigure figure) {
    if (holds) losses_.push_back({kind, figure, figure});
  }

  // Whether each access of that width has become one of half the width.
  [[nodiscard]] bool HasSmallerType(CodeFigure narrowest, unsigned wide) const {
    const std::int64_t lost = -Growth(Widened(narrowest, wide));
    return lost > 0 && Growth(Widened(narrowest, wide - 1)) == lost;
  }

  // Vectorised code mostly has a path for single words too, as for its tail. That is all that is
  // left if it has more such accesses, or one for each vector. One vector alone may have been an
  // operand that went, and TMA is wider than any.
  [[nodiscard]] bool HasOnlyItsScalarPath(CodeFigure narrowest, CodeFigure other) const {
    if (Accesses(now_, narrowest, kWordWidth + 1) >
            Accesses(before_, narrowest, kWordWidth + 1, kVectorWidth - 1) ||
        Accesses(now_, narrowest, kVectorWidth) > 0 || Growth(CodeFigure::kTma) > 0)
      return false;
    const std::int64_t vectors = Accesses(before_, narrowest, kVectorWidth);
    const std::int64_t words = Accesses(now_, narrowest, 0, kWordWidth);
    const std::int64_t others =
        Accesses(before_, other, kVectorWidth) - Accesses(now_, other, kVectorWidth);
    return words > Accesses(before_, narrowest, 0, kWordWidth) ||
           (words >= vectors && vectors + others > 1);
  }

  // Less unrolling takes wide accesses away too, and a smaller type makes each a little narrower.
  // So narrow ones have to cover the bytes of those that went, unless no vector is left at all.
  // `other` is the stores for the loads, and the reverse.
  void AddNarrower(CodeFigure narrowest, CodeFigure other) {
    const auto growth_in_bytes = [&](unsigned width) {
      return Growth(Widened(narrowest, width)) * (std::int64_t{1} << width);
    };
    std::int64_t lost = 0;
    for (unsigned wide = kAccessWidths - 1; wide > 0; --wide) {
      lost -= growth_in_bytes(wide);
      if (lost <= 0 || growth_in_bytes(wide) >= 0) continue;
      std::int64_t gained = 0;
      unsigned narrow = 0;
      for (unsigned width = 0; width < wide; ++width) {
        gained += growth_in_bytes(width);
        const auto rank = [&](unsigned one) {
          const std::int64_t left = now_[Widened(narrowest, one)];
          return std::tuple(left > 0, growth_in_bytes(one), left);
        };
        if (rank(width) > rank(narrow)) narrow = width;
      }
      const bool is_scalar = wide >= kVectorWidth && HasOnlyItsScalarPath(narrowest, other);
      if (!is_scalar && (!MakesUpFor(gained, lost) || HasSmallerType(other, wide))) continue;
      losses_.push_back(
          {LossKind::kNarrowerAccesses, Widened(narrowest, wide), Widened(narrowest, narrow)});
      return;
    }
  }

  // Both sides get today's launch bounds, since other blocks are a choice and no loss.
  void AddOccupancy(int compute_capability) {
    const std::optional<std::uint32_t> warps = ResidentWarps(now_, compute_capability);
    CodeFigures earlier = now_;
    for (const CodeFigure figure : {CodeFigure::kRegisters, CodeFigure::kSharedBytes}) {
      earlier[figure] = before_[figure];
      if (ResidentWarps(earlier, compute_capability) > warps &&
          ResidentWarps(before_, compute_capability) > warps && Growth(figure) > 0)
        return AddIf(true, LossKind::kOccupancy, figure);
    }
  }

  const CodeFigures& before_;
  const CodeFigures& now_;
  std::vector<CodeLoss> losses_;
};

}  // namespace

std::vector<CodeLoss> LossesBetween(const CodeFigures& before, const CodeFigures& now,
                                    int compute_capability) {
  return LossFinder(before, now).Find(compute_capability);
}

std::optional<CodeLoss> LostWidestPath(const CodeFigures& before, const CodeFigures& now) {
  for (const CodeFigure narrowest : {CodeFigure::kLoads1, CodeFigure::kStores1}) {
    const CodeFigure gone = Widened(narrowest, Widest(before, narrowest));
    const CodeFigure left = Widened(narrowest, Widest(now, narrowest));
    if (left < gone && now[left] > 0 && before[left] > 0)
      return CodeLoss{LossKind::kNarrowerAccesses, gone, left};
  }
  return std::nullopt;
}

}  // namespace gpuexpect::detail
