#include "capture/calls/copy_ends.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "capture/calls/driver_call.h"

namespace gpuexpect::detail {
namespace {

using Copies = std::vector<CopyEnds>;

CopyEnd EndOf(CUmemorytype type, const void* host, CUdeviceptr device, CUarray array) {
  if (type == CU_MEMORYTYPE_ARRAY) return {0, true, array};
  if (type == CU_MEMORYTYPE_HOST) return {reinterpret_cast<CUdeviceptr>(host)};
  return {device, type == CU_MEMORYTYPE_DEVICE};
}

void MoveBy(CopyEnd& end, std::size_t bytes, std::size_t rows, std::size_t slices) {
  if (end.array == nullptr)
    end.address += bytes + (rows * end.row_pitch) + (slices * end.slice_pitch);
}

template <typename Shape>
Copies OfShape(const Shape* shape) {
  if (shape == nullptr) return {};
  CopyEnds copy{EndOf(shape->srcMemoryType, shape->srcHost, shape->srcDevice, shape->srcArray),
                EndOf(shape->dstMemoryType, shape->dstHost, shape->dstDevice, shape->dstArray),
                shape->WidthInBytes, shape->Height};
  copy.source.row_pitch = shape->srcPitch;
  copy.destination.row_pitch = shape->dstPitch;
  MoveBy(copy.source, shape->srcXInBytes, shape->srcY, 0);
  MoveBy(copy.destination, shape->dstXInBytes, shape->dstY, 0);
  if constexpr (!std::is_same_v<Shape, CUDA_MEMCPY2D>) {
    copy.slices = shape->Depth;
    copy.source.slice_pitch = shape->srcPitch * shape->srcHeight;
    copy.destination.slice_pitch = shape->dstPitch * shape->dstHeight;
    MoveBy(copy.source, 0, 0, shape->srcZ);
    MoveBy(copy.destination, 0, 0, shape->dstZ);
  }
  return {copy};
}

// CUmemcpyAttributes, which older Toolkits lack.
struct CopyAttributes {
  int source_access_order;
  std::array<CUmemLocation, 2> hints;
  unsigned flags;
};
#if CUDA_VERSION >= 12080
static_assert(sizeof(CopyAttributes) == sizeof(CUmemcpyAttributes));
#endif

// From a CUmemcpySrcAccessOrder.
CallForm FormOfOrder(int order) {
  if (order == 1) return CallForm::kBatchInStreamOrder;
  if (order == 2) return CallForm::kBatchDuringCall;
  return order == 3 ? CallForm::kBatchAtAnyTime : CallForm::kBatchInUnknownOrder;
}

CallForm FormOfAttributes(const CopyAttributes* attributes) {
  return FormOfOrder(attributes != nullptr ? attributes->source_access_order : 0);
}

Copies OfBatch(const void* parameters) {
  const auto* destinations = WordAt<const CUdeviceptr*>(parameters, 0);
  const auto* sources = WordAt<const CUdeviceptr*>(parameters, 1);
  const auto* sizes = WordAt<const std::size_t*>(parameters, 2);
  if (destinations == nullptr || sources == nullptr) return {};
  Copies copies(WordAt<std::size_t>(parameters, 3));
  const auto* attributes = WordAt<const CopyAttributes*>(parameters, 4);
  const auto* firsts =
      WordAt<const std::size_t*>(parameters, 5);  // The first copy that each is for.
  const auto count = WordAt<std::size_t>(parameters, 6);
  for (std::size_t at = 0, nth = 0; at < copies.size(); ++at) {
    while (firsts != nullptr && nth + 1 < count && firsts[nth + 1] <= at) ++nth;
    copies[at] = {{sources[at]}, {destinations[at]}, sizes != nullptr ? sizes[at] : 0};
    copies[at].form =
        FormOfAttributes(attributes != nullptr && count > 0 ? &attributes[nth] : nullptr);
  }
  return copies;
}

std::optional<Copies> Of3dOperations([[maybe_unused]] const void* operations,
                                     [[maybe_unused]] std::size_t count) {
#if CUDA_VERSION >= 12080
  Copies copies(operations != nullptr ? count : 0);
  for (std::size_t at = 0; at < copies.size(); ++at) {
    const auto& operation = static_cast<const CUDA_MEMCPY3D_BATCH_OP*>(operations)[at];
    const CUextent3D& extent = operation.extent;
    const auto end_of = [&](const CUmemcpy3DOperand& operand) -> CopyEnd {
      if (operand.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return {0, true, operand.op.array.array};
      const auto& pointer = operand.op.ptr;
      const std::size_t row = pointer.rowLength != 0 ? pointer.rowLength : extent.width;
      return {pointer.ptr, false, nullptr, row,
              row * (pointer.layerHeight != 0 ? pointer.layerHeight : extent.height)};
    };
    CopyEnds& copy = copies[at];
    copy = {end_of(operation.src), end_of(operation.dst), extent.width,
            extent.height,         extent.depth,          FormOfOrder(operation.srcAccessOrder)};
    if (copy.source.array != nullptr || copy.destination.array != nullptr) copy.row_bytes.reset();
  }
  return copies;
#else
  return std::nullopt;
#endif
}

}  // namespace

CopyEnds EndsOf(const CUDA_MEMCPY3D& node) {
  CopyEnds copy = OfShape(&node).front();
  // A node cannot be empty, so a dimension that it does not use is one.
  copy.rows = std::max<std::size_t>(copy.rows, 1);
  copy.slices = std::max<std::size_t>(copy.slices, 1);
  return copy;
}

// Each form of a function, for both kinds of default stream.
#define GPUEXPECT_BLOCKING_COPY(function)  \
  case CUPTI_DRIVER_TRACE_CBID_##function: \
  case CUPTI_DRIVER_TRACE_CBID_##function##_ptds
#define GPUEXPECT_FORMS(function, version)                       \
  GPUEXPECT_BLOCKING_COPY(function##version)                     \
      : case CUPTI_DRIVER_TRACE_CBID_##function##Async##version: \
  case CUPTI_DRIVER_TRACE_CBID_##function##Async##version##_ptsz

std::optional<Copies> ReadCopyEnds(CUpti_CallbackId id, const void* parameters) {
  const auto any = [&](std::size_t at) { return CopyEnd{WordAt<CUdeviceptr>(parameters, at)}; };
  const auto device = [&](std::size_t at) { return CopyEnd{any(at).address, true}; };
  const auto array = [&](std::size_t at) {
    return CopyEnd{0, true, WordAt<CUarray>(parameters, at)};
  };
  const auto size = [&](std::size_t at) { return WordAt<std::size_t>(parameters, at); };
  // clang-format off
  switch (id) {
    GPUEXPECT_FORMS(cuMemcpy, ):
      return Copies{{any(1), any(0), size(2)}};
    GPUEXPECT_FORMS(cuMemcpyHtoD, _v2):
      return Copies{{any(1), device(0), size(2)}};
    GPUEXPECT_FORMS(cuMemcpyHtoA, _v2):
      return Copies{{any(2), array(0), size(3)}};
    GPUEXPECT_FORMS(cuMemcpyDtoH, _v2):
      return Copies{{device(1), any(0), size(2)}};
    GPUEXPECT_FORMS(cuMemcpyAtoH, _v2):
      return Copies{{array(1), any(0), size(3)}};
    GPUEXPECT_FORMS(cuMemcpy2D, _v2):
    GPUEXPECT_BLOCKING_COPY(cuMemcpy2DUnaligned_v2):
      return OfShape(WordAt<const CUDA_MEMCPY2D*>(parameters, 0));
    GPUEXPECT_FORMS(cuMemcpy3D, _v2):
      return OfShape(WordAt<const CUDA_MEMCPY3D*>(parameters, 0));
    GPUEXPECT_FORMS(cuMemcpy3DPeer, ):
      return OfShape(WordAt<const CUDA_MEMCPY3D_PEER*>(parameters, 0));
    GPUEXPECT_FORMS(cuMemcpyDtoD, _v2):
      return Copies{{device(1), device(0), size(2)}};
    GPUEXPECT_FORMS(cuMemcpyPeer, ):
      return Copies{{device(2), device(0), size(4)}};
    GPUEXPECT_BLOCKING_COPY(cuMemcpyDtoA_v2):
      return Copies{{device(2), array(0), size(3)}};
    GPUEXPECT_BLOCKING_COPY(cuMemcpyAtoD_v2):
      return Copies{{array(1), device(0), size(3)}};
    GPUEXPECT_BLOCKING_COPY(cuMemcpyAtoA_v2):
      return Copies{{array(2), array(0), size(4)}};
    default:
      break;
  }
  // clang-format on
  switch (LayoutOfNewerCopy(id)) {
    case CopyLayout::kPlain:
      return Copies{{any(1), any(0), size(2), 1, 1,
                     FormOfAttributes(WordAt<const CopyAttributes*>(parameters, 3))}};
    case CopyLayout::kBatch:
      return OfBatch(parameters);
    case CopyLayout::k3d:
      return Of3dOperations(WordAt<const void*>(parameters, 0), 1);
    case CopyLayout::k3dBatch:
      return Of3dOperations(WordAt<const void*>(parameters, 1), WordAt<std::size_t>(parameters, 0));
    case CopyLayout::kNone:
      break;
  }
  return std::nullopt;
}

}  // namespace gpuexpect::detail
