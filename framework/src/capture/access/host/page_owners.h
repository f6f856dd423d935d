// Which threads may touch which pages of pinned and managed memory. A thread gets a part of it as
// it first touches that, and has it until it lets go of all. Not thread-safe.
#pragma once

#include "capture/access/host/guarded_pages.h"

namespace gpuexpect::detail {

class PageOwners {
 public:
  // Of one thread.
  struct Rights {
    PageKey own = kKeepKey;
    bool has_all = false;
  };

  // Without protection keys, every thread has every page.
  PageOwners();

  [[nodiscard]] KeySet keys() const { return keys_; }
  // Only a thread that has borrowed a page is given it.
  [[nodiscard]] PageKey loan_key() const { return loan_; }
  [[nodiscard]] KeySet KeysOf(const Rights& rights) const;
  [[nodiscard]] bool Has(const Rights& rights, const GuardedPages::Part& part) const;

  // The key for a thread's new pages. If none is left, that of pages that no thread has.
  PageKey KeyFor(Rights& rights);
  // Gives it every page instead if another thread has that part, or if no key is left.
  void Take(Rights& rights, const GuardedPages::Part& part, GuardedPages& pages);
  void LetGo(Rights& rights, GuardedPages& pages);

 private:
  PageKey TakeFreeKey();

  KeySet keys_;
  KeySet free_;
  PageKey loan_;
  PageKey unowned_;
};

}  // namespace gpuexpect::detail
