#include "capture/access/call_bytes.h"

#include <algorithm>

#include "capture/cuda/driver.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {
namespace {

constexpr std::uint64_t kFirstArray = std::uint64_t{1} << 60U;

ByteSet BytesOf(const CopyEnd& end, std::size_t row_bytes, std::size_t rows, std::size_t slices) {
  ByteSetBuilder bytes;
  for (std::size_t slice = 0; slice < slices; ++slice) {
    for (std::size_t row = 0; row < rows; ++row) {
      const std::uint64_t begin = end.address + (slice * end.slice_pitch) + (row * end.row_pitch);
      bytes.Add({begin, begin + row_bytes});
    }
  }
  return bytes.Take();
}

MemoryKind KindOf(const CopyEnd& end) {
  if (end.array != nullptr) return MemoryKind::kArray;
  // When a blocking copy returns, managed memory has the guarantees of device memory.
  const MemoryKind kind = DescribeMemory(end.address).kind;
  return kind == MemoryKind::kManaged ? MemoryKind::kDevice : kind;
}

void AddEnd(const CopyEnds& copy, const CopyEnd& end, AccessKind kind, Work& work) {
  if (end.array != nullptr) {
    work.touched.push_back({kind, Unseen::kArray, SetOf({PlaceOfArray(end.array)})});
  } else if (!copy.row_bytes) {
    work.touched.push_back(AnyBytes(Unseen::kArray, kind));
  } else if (ByteSet bytes = BytesOf(end, *copy.row_bytes, copy.rows, copy.slices);
             !bytes.empty()) {
    work.touched.push_back({kind, Unseen::kNothing, std::move(bytes)});
  }
}

}  // namespace

ByteRange PlaceOfArray(CUarray array) {
  const std::uint64_t place = kFirstArray + reinterpret_cast<std::uint64_t>(array);
  return {place, place + 1};
}

ByteRange PlacesOfAllArrays() { return {kFirstArray, 2 * kFirstArray}; }

std::vector<Work> CopiesOf(CUpti_CallbackId id, const void* parameters) {
  const std::optional<std::vector<CopyEnds>> copies = ReadCopyEnds(id, parameters);
  if (!copies) return {{std::nullopt, kNone, {AnyBytes(Unseen::kOtherCall)}}};
  std::vector<Work> works;
  works.reserve(copies->size());
  for (const CopyEnds& copy : *copies) works.push_back(CopyOf(copy));
  return works;
}

Work CopyOf(const CopyEnds& copy) {
  Work work;
  Op& op = work.op.emplace(CopyBetween(KindOf(copy.source), KindOf(copy.destination)));
  op.bytes = copy.row_bytes.value_or(0) * copy.rows * copy.slices;
  // Outside a graph, the driver has done with pageable memory when the call returns.
  if (op.source != MemoryKind::kPageable) AddEnd(copy, copy.source, AccessKind::kRead, work);
  if (op.destination != MemoryKind::kPageable)
    AddEnd(copy, copy.destination, AccessKind::kWrite, work);
  return work;
}

Work MemsetOf(const Sanitizer_MemsetData& memset) {
  Work work;
  Op& op = work.op.emplace();
  op.kind = OperationKind::kMemset;
  const CopyEnds shape{{},
                       {memset.address, false, nullptr, memset.pitch},
                       memset.width * memset.elementSize,
                       std::max<std::uint64_t>(memset.height, 1)};
  op.bytes = shape.row_bytes.value_or(0) * shape.rows;
  AddEnd(shape, shape.destination, AccessKind::kWrite, work);
  return work;
}

}  // namespace gpuexpect::detail
