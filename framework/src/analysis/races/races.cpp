#include "analysis/races/races.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <tuple>
#include <unordered_map>

#include "analysis/blame.h"
#include "analysis/order/order_clocks.h"
#include "analysis/races/access_history.h"
#include "analysis/races/thread_sharing.h"
#include "trace/block_map.h"

namespace gpuexpect::detail {
namespace {

using Order = OrderClocks::Order;

template <typename Key>
Index NumberIn(std::map<Key, Index>& numbers, const Key& key) {
  return numbers.try_emplace(key, SizeOf(numbers)).first->second;
}

// Gives the same number to the same line of the user's with the same callers, however the compiler
// has unrolled or inlined it and whatever a library does below it.
class Places {
 public:
  explicit Places(const Pass& pass) : pass_(pass) {}

  Index OfCall(Index at) {
    const Call& call = pass_.calls[at];
    const auto [entry, added] = by_call_.try_emplace({call.stack.get(), &call.name.str()});
    if (added) entry->second = NumberIn(by_text_, call.name.str() + UsersFrames(call));
    return entry->second;
  }

  Index OfBlock(Index at) {
    if (at == kNone) return kNone;
    const Block& block = pass_.blocks[at];
    return block.call != kNone ? OfCall(block.call) : NumberIn(by_text_, block.variable.str());
  }

  Index OfAccess(const Access& access) {
    const Name& name = access.op != kNone ? pass_.ops[access.op].name : Name();
    const auto [kernel, added] = by_kernel_.try_emplace(&name.str());
    if (added) kernel->second = NumberIn(by_text_, name.str());
    return NumberIn(works_, {OfCall(access.call), kernel->second});
  }

 private:
  static std::string UsersFrames(const Call& call) {
    std::string text;
    for (const SourceLocation* frame = BlameFor(call).site;
         frame != nullptr && frame != call.stack->data() + call.stack->size(); ++frame) {
      text += frame->file.empty() ? fmt::format("\n{}+{}", frame->module, frame->offset)
                                  : fmt::format("\n{}:{}", frame->file, frame->line);
    }
    return text;
  }

  const Pass& pass_;
  std::map<std::pair<const Stack*, const std::string*>, Index> by_call_;
  std::unordered_map<const std::string*, Index> by_kernel_;
  std::map<std::string, Index> by_text_;
  std::map<std::pair<Index, Index>, Index> works_;
};

bool Conflict(AccessKind a, AccessKind b) {
  return a != b || (a != AccessKind::kRead && a != AccessKind::kAtomic);
}

class RaceFinder {
 public:
  explicit RaceFinder(const OrderGraph& graph)
      : graph_(graph),
        pass_(graph.pass()),
        clocks_(graph),
        blocks_(pass_.blocks),
        places_(pass_),
        place_of_(pass_.accesses.size()) {}

  std::vector<Race> Find() {
    std::vector<Index> accesses(pass_.accesses.size());
    std::iota(accesses.begin(), accesses.end(), 0);
    std::stable_sort(accesses.begin(), accesses.end(),
                     [&](Index a, Index b) { return NodeOf(a) < NodeOf(b); });
    for (const Index at : accesses) Visit(at);
    for (const Race& race : FindThreadSharing(pass_)) Note(race);
    std::stable_sort(races_.begin(), races_.end(),
                     [](const Race& a, const Race& b) { return a.doubt < b.doubt; });
    return std::move(races_);
  }

 private:
  // The last accesses of a chain: of each kind, and of each signature that may touch any byte.
  struct Latest {
    std::map<AccessKind, Index> by_kind;
    std::map<Index, Index> anywhere;
  };

  [[nodiscard]] Index NodeOf(Index access) const {
    return NodeOfAccess(graph_, pass_.accesses[access]);
  }

  void Visit(Index at) {
    const Access& access = pass_.accesses[at];
    const Index node = NodeOf(at);
    clocks_.AdvanceTo(node);
    place_of_[at] = places_.OfAccess(access);
    if (IsThreadsTouch(access)) return;
    const Index signature =
        NumberIn(signatures_, {place_of_[at], access.kind, access.unseen, access.line});
    CheckAgainstAnywhere(at);
    const std::vector<BlockMap::Part> parts =
        access.bytes ? blocks_.Split(access.call, access.bytes) : std::vector<BlockMap::Part>();
    for (const BlockMap::Part& part : parts) Check(at, part);
    // The host's own accesses are complete when it goes on.
    if (pass_.calls[access.call].action == Action::kHostAccess) return;

    const Index chain = clocks_.Remember();
    latest_[chain].by_kind[access.kind] = at;
    if (!access.bytes) latest_[chain].anywhere[signature] = at;
    any_anywhere_ |= !access.bytes;
    for (const BlockMap::Part& part : parts)
      histories_[part.block][{chain, access.kind}].Add(signature, {at, node, part.bytes},
                                                       StripeFor(*part.bytes));
  }

  // A loop uses the same set again and again, and a large one takes long.
  Stripe StripeFor(const ByteSet& bytes) {
    const auto [entry, added] = stripes_.try_emplace(&bytes);
    if (added) entry->second = NarrowStripeOf(bytes);
    return entry->second;
  }

  void CheckAgainstAnywhere(Index at) {
    const Access& access = pass_.accesses[at];
    const auto check = [&](Index earlier) {
      if (Conflict(pass_.accesses[earlier].kind, access.kind) &&
          clocks_.OrderWith(NodeOf(earlier)) != Order::kGuaranteed)
        Note({earlier, at, Doubt::kAccess, kNone, std::nullopt});
    };
    if (access.bytes && !any_anywhere_) return;
    for (const auto& [chain, latest] : latest_) {
      for (const auto& [signature, earlier] : latest.anywhere) check(earlier);
      if (access.bytes) continue;
      for (const auto& [kind, earlier] : latest.by_kind) check(earlier);
    }
  }

  void Check(Index at, const BlockMap::Part& part) {
    const Access& access = pass_.accesses[at];
    const std::function is_in_order = [&](Index node) {
      return clocks_.OrderWith(node) == Order::kGuaranteed;
    };
    const std::function check = [&](const AccessHistory::Entry& earlier) {
      const Order order = clocks_.OrderWith(earlier.node);
      if (order == Order::kGuaranteed) return;
      Race race{earlier.access, at, DoubtOf(earlier.access, at, order), part.block, std::nullopt};
      if (!IsNews(race)) return;
      race.bytes = FirstCommon(*earlier.bytes, *part.bytes);
      if (race.bytes) Note(race);
    };
    const Stripe stripe = StripeFor(*part.bytes);
    for (const auto& [chain_and_kind, history] : histories_[part.block]) {
      if (Conflict(chain_and_kind.second, access.kind))
        history.ForEachNear(*part.bytes, stripe, is_in_order, check);
    }
  }

  [[nodiscard]] Doubt DoubtOf(Index first, Index second, Order order) const {
    const bool unseen = pass_.accesses[first].unseen != Unseen::kNothing ||
                        pass_.accesses[second].unseen != Unseen::kNothing;
    if (unseen) return Doubt::kAccess;
    return order == Order::kPossible ? Doubt::kOrder : Doubt::kNone;
  }

  using Key = std::tuple<Index, Index, Index>;
  Key KeyOf(const Race& race) {
    if (race.doubt == Doubt::kAccess) {
      const Index unseen = UnseenAccessOf(pass_, race);
      return {place_of_[unseen], kNone, static_cast<Index>(pass_.accesses[unseen].unseen)};
    }
    const auto [low, high] = std::minmax(place_of_[race.first], place_of_[race.second]);
    return {low, high, places_.OfBlock(race.block)};
  }

  // Whether it would add a finding, or say more than the one that there is.
  bool IsNews(const Race& race) {
    const auto worth = [&](const Race& one) {
      return std::pair(one.doubt == Doubt::kNone,
                       (pass_.accesses[one.first].line > 0 ? 1 : 0) +
                           (pass_.accesses[one.second].line > 0 ? 1 : 0));
    };
    const auto known = numbers_.find(KeyOf(race));
    return known == numbers_.end() || worth(race) > worth(races_[known->second]);
  }

  void Note(const Race& race) {
    if (!IsNews(race)) return;
    const Index number = NumberIn(numbers_, KeyOf(race));
    races_.resize(numbers_.size());
    races_[number] = race;
  }

  const OrderGraph& graph_;
  const Pass& pass_;
  OrderClocks clocks_;
  BlockMap blocks_;
  Places places_;
  std::vector<Index> place_of_;  // By access.
  std::map<std::tuple<Index, AccessKind, Unseen, int>, Index> signatures_;
  std::unordered_map<Index, std::map<std::pair<Index, AccessKind>, AccessHistory>> histories_;
  std::unordered_map<const ByteSet*, Stripe> stripes_;
  std::map<Index, Latest> latest_;
  bool any_anywhere_ = false;
  std::map<Key, Index> numbers_;
  std::vector<Race> races_;
};

}  // namespace

Index NodeOfAccess(const OrderGraph& graph, const Access& access) {
  if (access.op != kNone) return graph.NodeOfOp(access.op);
  return access.node != kNone ? graph.NodeInGraph(access.call, access.node)
                              : graph.FirstNodeOfCall(access.call);
}

Index UnseenAccessOf(const Pass& pass, const Race& race) {
  return pass.accesses[race.first].unseen != Unseen::kNothing ? race.first : race.second;
}

std::vector<Race> FindRaces(const OrderGraph& graph) { return RaceFinder(graph).Find(); }

}  // namespace gpuexpect::detail
