#include "code/losses.h"

#include <optional>

#include "code/occupancy.h"

namespace gpuexpect::detail {
namespace {

class LossFinder {
 public:
  LossFinder(const CodeFigures& before, const CodeFigures& now) : before_(before), now_(now) {}

  std::vector<CodeLoss> Find(int compute_capability) && {
    AddIf(HasLostAll(CodeFigure::kTensorCore), LossKind::kLostUnits, CodeFigure::kTensorCore);
    // TMA is the newer way to copy.
    AddIf(HasLostAll(CodeFigure::kAsyncCopies) && Growth(CodeFigure::kTma) <= 0,
          LossKind::kLostUnits, CodeFigure::kAsyncCopies);
    AddIf(HasLostAll(CodeFigure::kTma), LossKind::kLostUnits, CodeFigure::kTma);
    AddNarrower(CodeFigure::kLoads1);
    AddNarrower(CodeFigure::kStores1);
    if (MakesUpFor(Growth(CodeFigure::kPlainLoads), -Growth(CodeFigure::kReadOnlyLoads)))
      losses_.push_back(
          {LossKind::kNarrowerAccesses, CodeFigure::kReadOnlyLoads, CodeFigure::kPlainLoads});
    AddIf(IsNew(CodeFigure::kDoublePrecision), LossKind::kDoublePrecision,
          CodeFigure::kDoublePrecision);
    for (const CodeFigure figure : Members<CodeFigure>())
      AddIf(IsRoutine(figure) && IsNew(figure), LossKind::kSlowRoutines, figure);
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

  // Less unrolling takes wide accesses away too, and a smaller type makes each a little narrower.
  // So narrow ones have to cover the bytes of those that went. Or else all of 16 bytes or more have
  // to be gone from a loop that now takes a word at a time.
  void AddNarrower(CodeFigure narrowest) {
    constexpr unsigned kOfAWord = 2;
    constexpr unsigned kOfAVector = 4;
    const auto growth_in_bytes = [&](unsigned width) {
      return Growth(Widened(narrowest, width)) * (std::int64_t{1} << width);
    };
    std::int64_t lost = 0;
    std::uint64_t left = 0;
    for (unsigned wide = kAccessWidths - 1; wide > 0; --wide) {
      lost -= growth_in_bytes(wide);
      left += now_[Widened(narrowest, wide)];
      if (lost <= 0 || growth_in_bytes(wide) >= 0) continue;
      std::int64_t gained = 0;
      unsigned narrow = 0;
      for (unsigned width = 0; width < wide; ++width) {
        gained += growth_in_bytes(width);
        if (growth_in_bytes(width) > growth_in_bytes(narrow)) narrow = width;
      }
      const bool is_scalar = wide >= kOfAVector && left == 0 && gained > 0 && narrow <= kOfAWord;
      if (!is_scalar && !MakesUpFor(gained, lost)) continue;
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

}  // namespace gpuexpect::detail
