// The NVTX injection interface: fills each calling module's function table.

#include <fmt/format.h>
#include <gpuexpect/detail/specs.h>

#include <cstdlib>
#include <cwchar>
#include <filesystem>
#include <string>
#include <system_error>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <cstdint>

#include "capture/capture.h"
#include "capture/host/nvtx_state.h"
#include "support/this_library.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kVariable = "NVTX_INJECTION64_PATH";

std::string Text(const char* text) { return text != nullptr ? text : ""; }

std::string Text(const wchar_t* text) {
  if (text == nullptr) return "";
  try {
    return std::filesystem::path(std::u32string(text, text + std::wcslen(text))).u8string();
  } catch (const std::system_error&) {
    return "(a name that is not Unicode)";
  }
}

const Name* Interned(const void* handle) { return static_cast<const Name*>(handle); }

template <typename Letter>
Name NameOf(const Letter* text) {
  return Name(Text(text));
}

Name NameOf(const nvtxEventAttributes_t* attributes) {
  switch (attributes != nullptr ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return NameOf(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return NameOf(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return attributes->message.registered != nullptr ? *Interned(attributes->message.registered)
                                                       : Name();
    default:
      return {};
  }
}

template <typename Message>
int Push(const Message* message) {
  return PushRange(nullptr, NameOf(message));
}
int Pop() { return PopRange(nullptr); }

template <typename Message>
nvtxRangeId_t Start(const Message* message) {
  return StartRange(nullptr, NameOf(message));
}

int DomainPush(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes) {
  return PushRange(Interned(domain), NameOf(attributes));
}
int DomainPop(nvtxDomainHandle_t domain) { return PopRange(Interned(domain)); }
nvtxRangeId_t DomainStart(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes) {
  return StartRange(Interned(domain), NameOf(attributes));
}
void DomainEnd(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) { EndRange(id); }

template <typename Letter>
const void* CreateDomain(const Letter* name) {
  return InternNvtxText(Text(name));
}
template <typename Letter>
const void* RegisterString(nvtxDomainHandle_t /*domain*/, const Letter* text) {
  return InternNvtxText(Text(text));
}

// NVTX does not say which default stream 0 is, so its name goes to the legacy one.
template <typename Letter>
void NameCudaStream(const void* stream, const Letter* name) {
  NameStream(stream != nullptr ? reinterpret_cast<std::uint64_t>(stream) : kLegacyStreamHandle,
             Text(name));
}

// NVTX turns the entries left alone into no-ops.
class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &entries_, &size_) == 0) size_ = 0;
  }

  template <typename Function>
  void Set(unsigned id, Function* function) {
    if (id < size_ && entries_[id] != nullptr) {
      *entries_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  }

 private:
  NvtxFunctionTable entries_ = nullptr;
  unsigned size_ = 0;
};

void Install(const NvtxExportTableCallbacks& callbacks) {
  FunctionTable core(callbacks, NVTX_CB_MODULE_CORE);
  core.Set(NVTX_CBID_CORE_RangePushA, &Push<char>);
  core.Set(NVTX_CBID_CORE_RangePushW, &Push<wchar_t>);
  core.Set(NVTX_CBID_CORE_RangePushEx, &Push<nvtxEventAttributes_t>);
  core.Set(NVTX_CBID_CORE_RangePop, &Pop);
  core.Set(NVTX_CBID_CORE_RangeStartA, &Start<char>);
  core.Set(NVTX_CBID_CORE_RangeStartW, &Start<wchar_t>);
  core.Set(NVTX_CBID_CORE_RangeStartEx, &Start<nvtxEventAttributes_t>);
  core.Set(NVTX_CBID_CORE_RangeEnd, &EndRange);

  FunctionTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.Set(NVTX_CBID_CORE2_DomainRangePushEx, &DomainPush);
  domains.Set(NVTX_CBID_CORE2_DomainRangePop, &DomainPop);
  domains.Set(NVTX_CBID_CORE2_DomainRangeStartEx, &DomainStart);
  domains.Set(NVTX_CBID_CORE2_DomainRangeEnd, &DomainEnd);
  domains.Set(NVTX_CBID_CORE2_DomainCreateA, &CreateDomain<char>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateW, &CreateDomain<wchar_t>);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringA, &RegisterString<char>);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringW, &RegisterString<wchar_t>);

  FunctionTable driver(callbacks, NVTX_CB_MODULE_CUDA);
  driver.Set(NVTX_CBID_CUDA_NameCuStreamA, &NameCudaStream<char>);
  driver.Set(NVTX_CBID_CUDA_NameCuStreamW, &NameCudaStream<wchar_t>);

  FunctionTable runtime(callbacks, NVTX_CB_MODULE_CUDART);
  runtime.Set(NVTX_CBID_CUDART_NameCudaStreamA, &NameCudaStream<char>);
  runtime.Set(NVTX_CBID_CUDART_NameCudaStreamW, &NameCudaStream<wchar_t>);
}

// The payload extension's side of the interface, which older Toolkits do not declare. NCCL pushes
// a range in the plain way and pops it through this.
struct ExtensionSegment {
  std::size_t id;
  std::size_t slot_count;
  std::intptr_t* slots;
};
struct ExtensionModule {
  std::uint16_t nvtx_version;
  std::uint16_t struct_size;
  std::uint16_t id;
  std::uint16_t compatibility;
  std::size_t segment_count;
  ExtensionSegment* segments;
};

// A range's name may be anywhere in its payload, so these have none.
int PayloadPush(nvtxDomainHandle_t domain, const void* /*payloads*/, std::size_t /*count*/) {
  return PushRange(Interned(domain), Name());
}
int PayloadPop(nvtxDomainHandle_t domain, const void* /*payloads*/, std::size_t /*count*/) {
  return PopRange(Interned(domain));
}
nvtxRangeId_t PayloadStart(nvtxDomainHandle_t domain, const void* /*payloads*/,
                           std::size_t /*count*/) {
  return StartRange(Interned(domain), Name());
}
void PayloadEnd(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id, const void* /*payloads*/,
                std::size_t /*count*/) {
  EndRange(id);
}
std::uint8_t IsEnabled(nvtxDomainHandle_t /*domain*/) { return 1; }

void Install(const ExtensionModule& module) {
  constexpr std::uint16_t kPayloadModule = 2;
  constexpr std::size_t kFirstSlot = 3;
  const std::array functions{
      reinterpret_cast<std::intptr_t>(&PayloadPush), reinterpret_cast<std::intptr_t>(&PayloadPop),
      reinterpret_cast<std::intptr_t>(&PayloadStart), reinterpret_cast<std::intptr_t>(&PayloadEnd),
      reinterpret_cast<std::intptr_t>(&IsEnabled)};
  if (module.id != kPayloadModule || module.segment_count == 0) return;
  const ExtensionSegment& segment = *module.segments;
  for (std::size_t at = 0; at < functions.size() && kFirstSlot + at < segment.slot_count; ++at)
    segment.slots[kFirstSlot + at] = functions.at(at);
}

// Each module reads the variable at its first NVTX call and never again, so this cannot wait.
__attribute__((constructor)) void OfferInjection() {
  setenv(kVariable, ThisLibrary().c_str(), /*overwrite=*/0);
}

}  // namespace

std::optional<std::string> WhyNoRanges() {
  const std::string value = Text(std::getenv(kVariable));
  std::error_code no_such_file;
  if (std::filesystem::equivalent(value, ThisLibrary(), no_such_file)) return std::nullopt;
  return fmt::format(
      "NVTX ranges and stream names were not recorded, because {} gives them to \"{}\". Unset it",
      kVariable, value);
}

}  // namespace gpuexpect::detail

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  gpuexpect::detail::Install(*callbacks);
  return 1;
}

extern "C" int InitializeInjectionNvtxExtension(const void* module) {
  gpuexpect::detail::Install(*static_cast<const gpuexpect::detail::ExtensionModule*>(module));
  return 1;
}
