#include "capture/access/host/protection_keys.h"

#include <cpuid.h>
#include <sys/mman.h>

#include <cstring>

namespace gpuexpect::detail {
namespace {

// A thread's rights are in the register PKRU, with two bits for each key.
std::uint32_t WithKeys(std::uint32_t rights, KeySet all, KeySet granted) {
  for (PageKey key = 0; all >> key != 0; ++key) {
    if ((all & SetOfKey(key)) == 0) continue;
    rights &= ~(3U << (2 * key));
    if ((granted & SetOfKey(key)) == 0) rights |= unsigned{PKEY_DISABLE_ACCESS} << (2 * key);
  }
  return rights;
}

// A signal's context has that register in the layout of the instruction XSAVE.
constexpr unsigned kRightsComponent = 9;
constexpr std::size_t kOffsetOfPresentComponents = 512;

std::size_t OffsetOfRights() {
  constexpr unsigned kLayoutLeaf = 0xd;
  unsigned offset = 0;
  unsigned unused = 0;
  __get_cpuid_count(kLayoutLeaf, kRightsComponent, &unused, &offset, &unused, &unused);
  return offset;
}

}  // namespace

KeySet TakeKeys() {
  KeySet keys = 0;
  for (PageKey key = 0; (key = pkey_alloc(0, PKEY_DISABLE_ACCESS)) > 0;) keys |= SetOfKey(key);
  return keys;
}

// pkey_set would write the register once for each key.
__attribute__((target("pku"))) void GrantKeys(KeySet all, KeySet granted) {
  if (all != 0) __builtin_ia32_wrpkru(WithKeys(__builtin_ia32_rdpkru(), all, granted));
}

bool GrantKeys(KeySet all, KeySet granted, ucontext_t& context) {
  if (all == 0) return false;
  static const std::size_t kOffsetOfRights = OffsetOfRights();
  auto* saved = reinterpret_cast<char*>(context.uc_mcontext.fpregs);
  std::uint64_t present = 0;
  std::memcpy(&present, saved + kOffsetOfPresentComponents, sizeof present);
  std::uint32_t before = 0;
  if ((present >> kRightsComponent & 1U) != 0)
    std::memcpy(&before, saved + kOffsetOfRights, sizeof before);
  const std::uint32_t after = WithKeys(before, all, granted);
  present |= 1U << kRightsComponent;
  std::memcpy(saved + kOffsetOfPresentComponents, &present, sizeof present);
  std::memcpy(saved + kOffsetOfRights, &after, sizeof after);
  return after != before;
}

}  // namespace gpuexpect::detail
