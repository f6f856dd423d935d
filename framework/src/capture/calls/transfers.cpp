#include "capture/calls/transfers.h"

namespace gpuexpect::detail {

Transfer TransferOf(const CopyEnds& copy, bool is_blocking, const KindOfMemory& kind_of) {
  const auto kind_of_end = [&](const CopyEnd& end) {
    if (end.array != nullptr) return MemoryKind::kArray;
    return end.on_device && (!is_blocking || end.address == 0) ? MemoryKind::kDevice
                                                               : kind_of(end.address);
  };
  Op op = CopyBetween(kind_of_end(copy.source), kind_of_end(copy.destination));
  op.bytes = copy.Bytes();
  const ReturnRule rule = RuleForReturn(op, is_blocking ? CallForm::kBlocking : copy.form);
  return {copy, std::move(op), rule};
}

std::optional<std::vector<Transfer>> TransfersOf(const DriverCall& call,
                                                 const KindOfMemory& kind_of) {
  std::vector<Transfer> transfers;
  if (call.facts.action == Action::kMemset && call.facts.blocking_form) {
    Transfer& memset = transfers.emplace_back();
    memset.ends.destination.address = WordAt<CUdeviceptr>(call.parameters, 0);
    memset.op.kind = OperationKind::kMemset;
    memset.op.destination = kind_of(memset.ends.destination.address);
    memset.rule = RuleForReturn(memset.op, CallForm::kBlocking);
  } else if (call.facts.action == Action::kCopy) {
    const std::optional<std::vector<CopyEnds>> copies = ReadCopyEnds(call.id, call.parameters);
    if (!copies) return std::nullopt;
    transfers.reserve(copies->size());
    for (const CopyEnds& copy : *copies)
      transfers.push_back(TransferOf(copy, call.facts.blocking_form, kind_of));
  }
  return transfers;
}

}  // namespace gpuexpect::detail
