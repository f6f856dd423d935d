#include "capture/access/host/page_owners.h"

namespace gpuexpect::detail {

PageOwners::PageOwners()
    : keys_(TakeKeys()), free_(keys_), loan_(TakeFreeKey()), unowned_(TakeFreeKey()) {
  if (unowned_ != kKeepKey) return;
  keys_ = 0;
  loan_ = kKeepKey;
}

PageKey PageOwners::TakeFreeKey() {
  if (free_ == 0) return kKeepKey;
  const PageKey key = __builtin_ctz(free_);
  free_ ^= SetOfKey(key);
  return key;
}

KeySet PageOwners::KeysOf(const Rights& rights) const {
  return rights.has_all ? keys_ ^ SetOfKey(loan_) : SetOfKey(rights.own);
}

bool PageOwners::Has(const Rights& rights, const GuardedPages::Part& part) const {
  return keys_ == 0 || (KeysOf(rights) & SetOfKey(part.key)) != 0;
}

PageKey PageOwners::KeyFor(Rights& rights) {
  if (rights.own == kKeepKey) rights.own = TakeFreeKey();
  return rights.own != kKeepKey ? rights.own : unowned_;
}

void PageOwners::Take(Rights& rights, const GuardedPages::Part& part, GuardedPages& pages) {
  if (part.key == unowned_ && KeyFor(rights) != unowned_) {
    pages.SetKey(part.pages, rights.own);
  } else {
    rights.has_all = true;
  }
}

void PageOwners::LetGo(Rights& rights, GuardedPages& pages) {
  if (rights.own != kKeepKey) pages.ReplaceKey(rights.own, unowned_);
  free_ |= SetOfKey(rights.own);
  rights = {};
}

}  // namespace gpuexpect::detail
