#include "capture/access/bound_memory.h"

#include "capture/access/call_bytes.h"

namespace gpuexpect::detail {
namespace {

ByteRange RangeOf(const CUDA_RESOURCE_DESC& resource) {
  const auto& linear = resource.res.linear;
  const auto& pitched = resource.res.pitch2D;
  switch (resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY:
      return PlaceOfArray(resource.res.array.hArray);
    case CU_RESOURCE_TYPE_LINEAR:
      return {linear.devPtr, linear.devPtr + linear.sizeInBytes};
    case CU_RESOURCE_TYPE_PITCH2D:
      return {pitched.devPtr, pitched.devPtr + (pitched.pitchInBytes * pitched.height)};
    default:
      return PlacesOfAllArrays();  // Each level of a mipmap is an array with a handle of its own.
  }
}

}  // namespace

// With no resource, the object is gone.
void BoundMemory::Objects::Set(std::uint64_t handle, const CUDA_RESOURCE_DESC* resource) {
  by_handle.erase(handle);
  if (resource != nullptr) by_handle[handle] = RangeOf(*resource);
  std::vector<ByteRange> ranges;
  ranges.reserve(by_handle.size());
  for (const auto& entry : by_handle) ranges.push_back(entry.second);
  bytes = SetOf(std::move(ranges));
}

void BoundMemory::OnCall(CUpti_CallbackId id, const void* parameters) {
  const std::scoped_lock lock(mutex_);
  if (id == CUPTI_DRIVER_TRACE_CBID_cuTexObjectCreate) {
    const auto& call = As<cuTexObjectCreate_params>(parameters);
    textures_.Set(*call.pTexObject, call.pResDesc);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuSurfObjectCreate) {
    const auto& call = As<cuSurfObjectCreate_params>(parameters);
    surfaces_.Set(*call.pSurfObject, call.pResDesc);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuTexObjectDestroy) {
    textures_.Set(As<cuTexObjectDestroy_params>(parameters).texObject, nullptr);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuSurfObjectDestroy) {
    surfaces_.Set(As<cuSurfObjectDestroy_params>(parameters).surfObject, nullptr);
  }
}

void BoundMemory::AddTo(std::vector<Touched>& touched) {
  const std::scoped_lock lock(mutex_);
  if (!textures_.bytes.empty())
    touched.push_back({AccessKind::kRead, Unseen::kTexture, textures_.bytes});
  if (!surfaces_.bytes.empty())
    touched.push_back({AccessKind::kWrite, Unseen::kSurface, surfaces_.bytes});
}

}  // namespace gpuexpect::detail
