// A watch on ordinary pages, which stand in for pinned memory.
#pragma once

#include <gmock/gmock.h>
#include <sys/mman.h>

#include <string>
#include <utility>
#include <vector>

#include "capture/access/host/host_watch.h"

namespace gpuexpect::detail {

class WatchedPages : public testing::Test {
 protected:
  static constexpr std::size_t kPage = GuardedPages::kPageBytes;
  static constexpr std::size_t kBytes = 4096 * kPage;

  WatchedPages() {
    Accesses().clear();
    UnseenAccesses().clear();
    Watch().AddMemory(Range(0, kBytes));
  }
  ~WatchedPages() override {
    Watch().Finish({1, 2});
    Watch().RemoveMemory(Range(0, kBytes));
    munmap(memory_, kBytes);
  }

  static std::vector<HostAccess>& Accesses() {
    static std::vector<HostAccess> accesses;
    return accesses;
  }
  using UnseenAccess = std::pair<Unseen, std::uint64_t>;  // With its size, or 0 for any bytes.
  static std::vector<UnseenAccess>& UnseenAccesses() {
    static std::vector<UnseenAccess> accesses;
    return accesses;
  }
  static std::vector<std::pair<std::string, std::uintptr_t>>& Links() {
    static std::vector<std::pair<std::string, std::uintptr_t>> links;
    return links;
  }
  static HostWatch& Watch() {
    static HostWatch* const kWatch = HostWatch::Start(
        {[](const HostAccess& access) { Accesses().push_back(access); },
         [](Unseen why, const std::shared_ptr<const ByteSet>& bytes, const RawStack& /*stack*/) {
           UnseenAccesses().emplace_back(why, bytes ? bytes->front().length : 0);
         },
         [](const std::string& reason) { ADD_FAILURE() << reason; },
         [](std::uintptr_t token) { Links().emplace_back("tell", token); },
         [](std::uintptr_t token) { Links().emplace_back("hear", token); }});
    return *kWatch;
  }

  [[nodiscard]] ByteRange Range(std::size_t begin, std::size_t end) const {
    const auto base = reinterpret_cast<std::uint64_t>(memory_);
    return {base + begin, base + end};
  }
  [[nodiscard]] std::vector<Access> Work(AccessKind kind, std::size_t begin,
                                         std::size_t end) const {
    std::vector<Access> work(1);
    work[0].kind = kind;
    work[0].bytes = std::make_shared<ByteSet>(SetOf({Range(begin, end)}));
    return work;
  }
  // Such as "write 8-12".
  [[nodiscard]] std::vector<std::string> Seen() const {
    std::vector<std::string> seen;
    for (const auto& [kind, bytes, doubtful_end, stack] : Accesses()) {
      seen.push_back((kind == AccessKind::kRead ? "read " : "write ") +
                     std::to_string(bytes.begin - Range(0, 0).begin) + "-" +
                     std::to_string(bytes.end - Range(0, 0).begin));
    }
    return seen;
  }
  volatile int& IntAt(std::size_t offset) {
    return *reinterpret_cast<volatile int*>(memory_ + offset);
  }

  char* memory_ = static_cast<char*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

}  // namespace gpuexpect::detail
