#include "capture/cuda/copy_ends.h"

#include "capture/cuda/driver_call.h"

namespace gpuexpect::detail {
namespace {

using Copies = std::vector<CopyEnds>;

CopyEnd EndOf(CUmemorytype type, const void* host, CUdeviceptr unified) {
  if (type == CU_MEMORYTYPE_HOST) return {reinterpret_cast<CUdeviceptr>(host)};
  return type == CU_MEMORYTYPE_UNIFIED ? CopyEnd{unified} : CopyEnd{};
}

template <typename Shape>
Copies OfShape(const void* parameters) {
  const Shape* copy = WordAt<const Shape*>(parameters, 0);
  if (copy == nullptr) return {};
  return {{EndOf(copy->srcMemoryType, copy->srcHost, copy->srcDevice),
           EndOf(copy->dstMemoryType, copy->dstHost, copy->dstDevice)}};
}

Copies OfBatch(const void* parameters) {
  const auto* destinations = WordAt<const CUdeviceptr*>(parameters, 0);
  const auto* sources = WordAt<const CUdeviceptr*>(parameters, 1);
  Copies copies(destinations != nullptr && sources != nullptr ? WordAt<std::size_t>(parameters, 3)
                                                              : 0);
  for (std::size_t at = 0; at < copies.size(); ++at)
    copies[at] = {{sources[at]}, {destinations[at]}};
  return copies;
}

std::optional<Copies> Of3dOperations([[maybe_unused]] const void* operations,
                                     [[maybe_unused]] std::size_t count) {
#if CUDA_VERSION >= 12080
  const auto end_of = [](const CUmemcpy3DOperand& operand) {
    return operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER ? CopyEnd{operand.op.ptr.ptr} : CopyEnd{};
  };
  Copies copies(operations != nullptr ? count : 0);
  for (std::size_t at = 0; at < copies.size(); ++at) {
    const auto& operation = static_cast<const CUDA_MEMCPY3D_BATCH_OP*>(operations)[at];
    copies[at] = {end_of(operation.src), end_of(operation.dst)};
  }
  return copies;
#else
  return std::nullopt;
#endif
}

}  // namespace

// The synchronous and the asynchronous form, each for both kinds of default stream.
#define GPUEXPECT_FORMS(function, version)                 \
  case CUPTI_DRIVER_TRACE_CBID_##function##version:        \
  case CUPTI_DRIVER_TRACE_CBID_##function##version##_ptds: \
  case CUPTI_DRIVER_TRACE_CBID_##function##Async##version: \
  case CUPTI_DRIVER_TRACE_CBID_##function##Async##version##_ptsz

std::optional<Copies> ReadCopyEnds(CUpti_CallbackId id, const void* parameters) {
  const auto at = [&](std::size_t position) {
    return CopyEnd{WordAt<CUdeviceptr>(parameters, position)};
  };
  // clang-format off
  switch (id) {
    GPUEXPECT_FORMS(cuMemcpy, ):
      return Copies{{at(1), at(0)}};
    GPUEXPECT_FORMS(cuMemcpyHtoD, _v2):
      return Copies{{at(1), {}}};
    GPUEXPECT_FORMS(cuMemcpyHtoA, _v2):
      return Copies{{at(2), {}}};
    GPUEXPECT_FORMS(cuMemcpyDtoH, _v2):
    GPUEXPECT_FORMS(cuMemcpyAtoH, _v2):
      return Copies{{{}, at(0)}};
    GPUEXPECT_FORMS(cuMemcpy2D, _v2):
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpy2DUnaligned_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpy2DUnaligned_v2_ptds:
      return OfShape<CUDA_MEMCPY2D>(parameters);
    GPUEXPECT_FORMS(cuMemcpy3D, _v2):
      return OfShape<CUDA_MEMCPY3D>(parameters);
    GPUEXPECT_FORMS(cuMemcpy3DPeer, ):
      return OfShape<CUDA_MEMCPY3D_PEER>(parameters);
    GPUEXPECT_FORMS(cuMemcpyDtoD, _v2):
    GPUEXPECT_FORMS(cuMemcpyPeer, ):
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoA_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoA_v2_ptds:
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpyAtoD_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpyAtoD_v2_ptds:
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpyAtoA_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpyAtoA_v2_ptds:
      return Copies(1);
    default:
      break;
  }
  // clang-format on
  switch (LayoutOfNewerCopy(id)) {
    case CopyLayout::kPlain:
      return Copies{{at(1), at(0)}};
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
