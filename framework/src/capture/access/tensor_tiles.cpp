#include "capture/access/tensor_tiles.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>

#include "capture/cuda/driver.h"

namespace gpuexpect::detail {
namespace {

using shadow::Tile;

constexpr std::size_t kRanks = 5;
using PerRank = std::array<std::int64_t, kRanks>;

// Those beyond its rank have a size of 1.
struct Tensor {
  std::uint64_t address = 0;
  PerRank strides{};  // In bytes, so the first is the size of an element.
  PerRank sizes{};
  PerRank box{};
};

std::optional<Tensor> Decode(const std::uint32_t* map) {
  const auto field = [&](std::size_t word, std::size_t shift, unsigned bits) {
    return static_cast<std::int64_t>((map[word] >> shift) & ((std::uint64_t{1} << bits) - 1));
  };
  // In the order of the element types of PTX's tensormap.replace.
  constexpr std::array kElementBytes{1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2};
  const auto type = static_cast<std::size_t>(field(2, 7, 4));
  const auto rank = static_cast<std::size_t>(field(2, 4, 3) + 1);
  const bool interleaved = field(2, 11, 2) != 0;
  if (type >= kElementBytes.size() || rank > kRanks || interleaved) return std::nullopt;
  Tensor tensor{map[0] | (std::uint64_t{map[1]} << 32U),
                {kElementBytes.at(type)},
                {1, 1, 1, 1, 1},
                {1, 1, 1, 1, 1}};
  for (std::size_t at = 0; at < rank; ++at) {
    const bool skips_elements = field(13, 3 * at, 3) != 0;
    if (skips_elements) return std::nullopt;
    tensor.sizes[at] = field(8 + at, 0, 32) + 1;
    tensor.box[at] = 1 + (at == 0 ? field(13, 24, 8) : field(14, 8 * (at - 1), 8));
    if (at > 0)
      tensor.strides[at] = 16 * (field(2 + at, 0, 32) + (field(7, 4 * (at - 1), 4) << 32));
  }
  return tensor;
}

// What lies outside the tensor is filled in, and not read.
void AddBox(const Tensor& tensor, PerRank low, PerRank high, std::vector<ByteRange>& rows) {
  for (std::size_t at = 0; at < kRanks; ++at) {
    low[at] = std::max<std::int64_t>(low[at], 0);
    high[at] = std::min(high[at], tensor.sizes[at]);
    if (low[at] >= high[at]) return;
  }
  PerRank place = low;
  for (std::size_t rank = 0; rank < kRanks;) {
    std::uint64_t begin = tensor.address;
    for (std::size_t at = 0; at < kRanks; ++at)
      begin += static_cast<std::uint64_t>(place[at] * tensor.strides[at]);
    rows.push_back(
        {begin, begin + static_cast<std::uint64_t>((high[0] - low[0]) * tensor.strides[0])});
    for (rank = 1; rank < kRanks && ++place[rank] == high[rank]; ++rank) place[rank] = low[rank];
  }
}

// By map, and then so that the tiles of one row follow each other.
bool ComesFirst(const Tile& a, const Tile& b) {
  if (const int maps = std::memcmp(a.map, b.map, sizeof a.map)) return maps < 0;
  return std::lexicographical_compare(std::rbegin(a.corner), std::rend(a.corner),
                                      std::rbegin(b.corner), std::rend(b.corner));
}

bool AreInOneRow(const Tile& a, const Tile& b) {
  return std::memcmp(a.map, b.map, sizeof a.map) == 0 && a.is_tiled == b.is_tiled &&
         std::equal(a.corner + 1, std::end(a.corner), b.corner + 1);
}

}  // namespace

TensorCopies TensorCopiesIn(std::string_view machine_code) {
  constexpr std::size_t kInstructionBytes = 16;
  TensorCopies copies;
  for (std::size_t at = 0; at + kInstructionBytes <= machine_code.size(); at += kInstructionBytes) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, &machine_code[at], sizeof bits);
    const unsigned opcode = bits & 0xfffU;
    copies.loads |= opcode == 0x3b4 || opcode == 0x5b4;
    copies.stores |= opcode == 0x3b5 || opcode == 0x3b6;
  }
  return copies;
}

bool CanReadTensorMaps(CUdeviceptr address) {
  constexpr std::array<cuuint64_t, kRanks> kSizes{300, 7, 11, 13, 17};
  constexpr std::array<cuuint64_t, kRanks - 1> kStrides{4096, 65552, 1U << 24U, 1ULL << 37U};
  constexpr std::array<cuuint32_t, kRanks> kBox{16, 2, 3, 4, 5};
  constexpr std::array<cuuint32_t, kRanks> kEvery{1, 1, 1, 1, 1};
  constexpr std::array kTypes{std::pair(CU_TENSOR_MAP_DATA_TYPE_UINT8, 1),
                              std::pair(CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2),
                              std::pair(CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 4),
                              std::pair(CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8)};
  return std::all_of(kTypes.begin(), kTypes.end(), [&](const auto& type) {
    CUtensorMap map{};
    void* pointer = nullptr;
    std::memcpy(static_cast<void*>(&pointer), &address, sizeof pointer);
    if (TheDriver().cuTensorMapEncodeTiled(
            &map, type.first, kRanks, pointer, kSizes.data(), kStrides.data(), kBox.data(),
            kEvery.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
            CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
      return false;
    Tile tile{};
    std::memcpy(tile.map, &map, sizeof tile.map);
    const std::optional<Tensor> read = Decode(tile.map);
    const auto same = [](auto given, std::int64_t got) {
      return static_cast<std::int64_t>(given) == got;
    };
    return read && read->address == address && read->strides[0] == type.second &&
           std::equal(kSizes.begin(), kSizes.end(), read->sizes.begin(), same) &&
           std::equal(kStrides.begin(), kStrides.end(), read->strides.begin() + 1, same) &&
           std::equal(kBox.begin(), kBox.end(), read->box.begin(), same);
  });
}

std::optional<ByteSet> BytesOfTiles(std::vector<Tile> tiles) {
  std::sort(tiles.begin(), tiles.end(), &ComesFirst);
  std::vector<ByteRange> rows;
  for (auto tile = tiles.begin(); tile != tiles.end();) {
    const Tile& first = *tile;
    const std::optional<Tensor> tensor = Decode(first.map);
    if (!tensor || first.is_tiled == 0) return std::nullopt;
    PerRank low{};
    PerRank high{};
    for (std::size_t at = 0; at < kRanks; ++at) {
      low[at] = first.corner[at];
      high[at] = low[at] + tensor->box[at];
    }
    for (++tile; tile != tiles.end() && AreInOneRow(first, *tile) && tile->corner[0] <= high[0];
         ++tile)
      high[0] = tile->corner[0] + tensor->box[0];
    AddBox(*tensor, low, high, rows);
  }
  return SetOf(std::move(rows));
}

}  // namespace gpuexpect::detail
