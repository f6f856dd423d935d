#include "capture/access/host/instruction.h"

#include <array>

namespace gpuexpect::detail {
namespace {

using Bytes = std::optional<unsigned>;

// The prefix that picks among the forms of a vector instruction, in the order that VEX gives them.
enum class Variant : std::uint8_t { kNone, k66, kF3, kF2 };

struct Encoding {
  unsigned map = 0;  // 0 for one-byte opcodes, and then those after 0F, 0F 38 and 0F 3A.
  unsigned opcode = 0;
  Variant variant = Variant::kNone;
  bool wide = false;
  bool short_operand = false;
  unsigned vector_bytes = 16;
  bool legacy = true;
  bool masked = false;
  bool broadcast = false;

  [[nodiscard]] unsigned Integer() const { return short_operand && !wide ? 2 : Word(); }
  [[nodiscard]] unsigned Word() const { return wide ? 8 : 4; }
  [[nodiscard]] bool In(unsigned first, unsigned last) const {
    return opcode >= first && opcode <= last;
  }
  template <typename... Opcodes>
  [[nodiscard]] bool Is(Opcodes... opcodes) const {
    return ((opcode == static_cast<unsigned>(opcodes)) || ...);
  }
};

Encoding ReadVectorPrefix(const std::uint8_t* at) {
  Encoding code;
  code.legacy = false;
  const unsigned last = at[0] == 0xc5 ? at[1] : at[2];
  code.variant = static_cast<Variant>(last & 3U);
  code.map = at[0] == 0xc5 ? 1 : at[1] & 7U;
  code.wide = at[0] != 0xc5 && (last & 0x80U) != 0;
  if (at[0] == 0x62) {
    code.vector_bytes <<= (at[3] >> 5U) & 3U;
    code.masked = (at[3] & 7U) != 0;
    code.broadcast = (at[3] & 0x10U) != 0;
    code.opcode = at[4];
  } else {
    code.vector_bytes <<= (last >> 2U) & 1U;
    code.opcode = at[at[0] == 0xc5 ? 2 : 3];
  }
  return code;
}

Encoding Read(const std::uint8_t* at) {
  Encoding code;
  for (;; ++at) {
    code.opcode = *at;
    if (!code.Is(0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3)) break;
    code.short_operand |= *at == 0x66;
    if (*at >= 0xf2) code.variant = *at == 0xf2 ? Variant::kF2 : Variant::kF3;
  }
  if (code.Is(0x62, 0xc4, 0xc5)) return ReadVectorPrefix(at);
  if (code.short_operand && code.variant == Variant::kNone) code.variant = Variant::k66;
  if (code.In(0x40, 0x4f)) code.wide = (*at++ & 8U) != 0;
  if (*at == 0x0f) {
    code.map = 1;
    ++at;
    if (*at == 0x38 || *at == 0x3a) code.map = *at++ == 0x38 ? 2 : 3;
  }
  code.opcode = *at;
  return code;
}

Bytes OfOneByteOpcode(const Encoding& code) {
  // In these families, the even opcode is for a byte.
  if ((code.opcode < 0x40 && code.opcode % 8 < 4) || code.In(0x84, 0x8b) || code.In(0xa0, 0xaf) ||
      code.In(0xd0, 0xd3) ||
      code.Is(0x80, 0x81, 0x83, 0xc0, 0xc1, 0xc6, 0xc7, 0xf6, 0xf7, 0xfe, 0xff))
    return code.opcode % 2 == 0 ? 1 : code.Integer();
  if (code.Is(0x69, 0x6b)) return code.Integer();
  return code.Is(0x63) ? Bytes(4) : std::nullopt;
}

Bytes OfIntegerAfter0f(const Encoding& code) {
  if (code.In(0x90, 0x9f) || code.Is(0xb0, 0xb6, 0xbe, 0xc0)) return 1;
  if (code.Is(0xb7, 0xbf)) return 2;
  if (code.In(0x40, 0x4f) || code.Is(0xaf, 0xb1, 0xb8, 0xbc, 0xbd, 0xc1, 0xc3))
    return code.Integer();
  return std::nullopt;
}

Bytes OfVectorAfter0f(const Encoding& code) {
  const unsigned whole = code.vector_bytes;
  const auto by_variant = [&](std::array<unsigned, 4> sizes) {
    return sizes.at(static_cast<std::size_t>(code.variant));
  };
  if (code.Is(0x5a)) return by_variant({whole / 2, whole, 4, 8});
  if (code.In(0x58, 0x5f) && !code.Is(0x5b)) return by_variant({whole, whole, 4, 8});
  if (code.Is(0x10, 0x11, 0x51, 0x52, 0x53, 0xc2)) return by_variant({whole, whole, 4, 8});
  if (code.Is(0x14, 0x15, 0x28, 0x29, 0x2b, 0x54, 0x55, 0x56, 0x57, 0x5b, 0xc6)) return whole;
  if (code.Is(0x12, 0x13, 0x16, 0x17)) return by_variant({8, 8, whole, whole > 16 ? whole : 8});
  if (code.Is(0x2c, 0x2d)) return by_variant({8, 16, 4, 8});
  if (code.Is(0x2e, 0x2f)) return by_variant({4, 8, 4, 8});
  if (code.variant == Variant::kNone) return std::nullopt;  // MMX.
  if (code.Is(0xd6) || (code.Is(0x7e) && code.variant == Variant::kF3)) return 8;
  if (code.Is(0x6e, 0x7e) || (code.Is(0x2a) && code.variant != Variant::k66)) return code.Word();
  if (code.Is(0xc4)) return 2;
  if (code.In(0xd1, 0xd3) || code.In(0xf1, 0xf3) || code.Is(0xe1, 0xe2, 0xe6, 0xf7))
    return std::nullopt;
  if (code.In(0x60, 0x76) || code.In(0xd4, 0xfe) || code.Is(0x7f)) return whole;
  return std::nullopt;
}

Bytes OfVectorAfter0f38(const Encoding& code) {
  if (code.legacy && code.Is(0xf0, 0xf1) && code.variant != Variant::kF2)
    return code.Integer();                                            // movbe.
  if (!code.legacy && code.Is(0x26, 0x27)) return code.vector_bytes;  // vptestm and vptestnm.
  if (code.variant != Variant::k66) return std::nullopt;
  if (code.Is(0x18, 0x58)) return 4;
  if (code.Is(0x59) || (code.Is(0x19) && code.variant == Variant::k66)) return 8;
  const bool fused = !code.legacy && code.In(0x96, 0xbf) && code.opcode % 16 >= 6;
  if (fused) return code.opcode % 16 >= 9 && code.opcode % 2 == 1 ? code.Word() : code.vector_bytes;
  if (code.In(0x00, 0x0b) || code.In(0x37, 0x40) || code.Is(0x17, 0x28, 0x29, 0x2a, 0x2b))
    return code.vector_bytes;
  return std::nullopt;
}

Bytes OfVectorAfter0f3a(const Encoding& code) {
  // Inserting and extracting a half of a vector, and SSE's comparisons of strings.
  if (code.Is(0x18, 0x19, 0x38, 0x39) || code.In(0x60, 0x63)) return 16;
  // vpcmp and vpternlog, as in the C library's memcmp.
  return code.Is(0x1e, 0x1f, 0x25, 0x3e, 0x3f) ? Bytes(code.vector_bytes) : std::nullopt;
}

}  // namespace

std::optional<unsigned> BytesTouchedBy(const std::uint8_t* instruction) {
  const Encoding code = Read(instruction);
  if (code.masked) return std::nullopt;
  if (code.broadcast) return code.Word();
  if (code.map == 0) return OfOneByteOpcode(code);
  if (code.map == 1) {
    const Bytes integer = code.legacy ? OfIntegerAfter0f(code) : std::nullopt;
    return integer ? integer : OfVectorAfter0f(code);
  }
  if (code.map == 2) return OfVectorAfter0f38(code);
  return code.map == 3 ? OfVectorAfter0f3a(code) : std::nullopt;
}

}  // namespace gpuexpect::detail
