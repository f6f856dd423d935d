#include "capture/access/call_bytes.h"

#include <algorithm>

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

Work WorkOf(const Transfer& copy) {
  const auto& [ends, op, rule] = copy;
  Work work{op, kNone, {}};
  // Outside a graph, the driver has done with pageable memory when the call returns.
  if (op.source != MemoryKind::kPageable) AddEnd(ends, ends.source, AccessKind::kRead, work);
  if (op.destination != MemoryKind::kPageable)
    AddEnd(ends, ends.destination, AccessKind::kWrite, work);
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
  op.bytes = shape.Bytes();
  AddEnd(shape, shape.destination, AccessKind::kWrite, work);
  return work;
}

}  // namespace gpuexpect::detail
