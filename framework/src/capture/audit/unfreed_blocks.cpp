#include "capture/audit/unfreed_blocks.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "capture/host/static_variables.h"

namespace gpuexpect::detail {
namespace {

// What its owner keeps of it.
std::uint64_t ReferenceTo(const BlockChange& block) {
  return block.address != 0 ? block.address : block.handle;
}

}  // namespace

UnfreedBlocks& UnfreedBlocks::Get() {
  static UnfreedBlocks& blocks = *new UnfreedBlocks();  // CUDA's exit handlers make callbacks.
  return blocks;
}

void UnfreedBlocks::Add(Block block) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t id = block.block.block;
  newest_ = std::max(newest_, id);
  current_.insert_or_assign(id, std::move(block));
}

void UnfreedBlocks::NoteLaunched(CUdeviceptr address) {
  const std::scoped_lock lock(mutex_);
  newest_at_launch_[address] = newest_;
}

std::uint64_t UnfreedBlocks::NoteFreed(std::uint64_t block) {
  const std::scoped_lock lock(mutex_);
  for (auto& [number, blocks] : set_aside_) blocks.erase(block);
  const auto freed = current_.extract(block);
  return freed ? freed.mapped().site->number : 0;
}

void UnfreedBlocks::NoteDestroyed(CUcontext context) {
  const auto erase_from = [&](ById& blocks) {
    for (auto entry = blocks.begin(); entry != blocks.end();)
      entry = entry->second.context == context ? blocks.erase(entry) : std::next(entry);
  };
  const std::scoped_lock lock(mutex_);
  erase_from(current_);
  for (auto& [number, blocks] : set_aside_) erase_from(blocks);
}

std::uint64_t UnfreedBlocks::SetAside() {
  const std::scoped_lock lock(mutex_);
  ++times_set_aside_;
  if (!current_.empty()) set_aside_[times_set_aside_] = std::exchange(current_, {});
  return times_set_aside_;
}

void UnfreedBlocks::TakeUp(std::uint64_t number) {
  const std::scoped_lock lock(mutex_);
  if (auto blocks = set_aside_.extract(number)) current_.merge(blocks.mapped());
}

void UnfreedBlocks::Forget() {
  const std::scoped_lock lock(mutex_);
  current_.clear();
}

std::vector<Sighting> UnfreedBlocks::TakeLeaks() {
  std::unique_lock lock(mutex_);
  const ById blocks = std::exchange(current_, {});
  const std::map<CUdeviceptr, std::uint64_t> newest_at_launch = newest_at_launch_;
  lock.unlock();

  std::vector<const Block*> unfreed;
  BlockSizes sizes;
  std::set<void*> code;
  std::set<ThreadIdentity> threads;
  for (const auto& [id, one] : blocks) {
    const auto launch = newest_at_launch.find(one.block.address);
    const bool was_launched = launch != newest_at_launch.end() && launch->second >= id;
    if ((one.is_captured && !was_launched) || WasFreed(one.block)) continue;
    threads.insert(one.thread);
    unfreed.push_back(&one);
    sizes[ReferenceTo(one.block)] = one.block.address != 0 ? one.block.bytes.value_or(0) : 1;
    code.insert(one.site->code.begin(), one.site->code.end());
  }
  if (unfreed.empty()) return {};
  sizes = WithoutStaticOwner(std::move(sizes), {code.begin(), code.end()}, threads);

  std::vector<Sighting> leaks;
  std::map<std::pair<const CallSiteFrames*, const CudaFunction*>, std::size_t> by_call;
  for (const Block* one : unfreed) {
    if (sizes.count(ReferenceTo(one->block)) == 0) continue;
    const auto [place, added] = by_call.try_emplace({one->site.get(), one->function}, leaks.size());
    if (added) leaks.push_back(SightingOf(AuditRule::kLeak, *one->function, one->site->frames));
    Sighting& leak = leaks[place->second];
    ++leak.leaked_blocks;
    leak.leaked_bytes += one->block.bytes.value_or(0);
  }
  return leaks;
}

}  // namespace gpuexpect::detail
