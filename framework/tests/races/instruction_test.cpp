#include "capture/access/host/instruction.h"

#include <gtest/gtest.h>

namespace {

// The assembler encodes it, and it is never run.
#define BYTES_TOUCHED_BY(instruction)                                                             \
  [] {                                                                                            \
    const std::uint8_t* code = nullptr;                                                           \
    asm("lea 1f(%%rip), %0\n.pushsection .rodata\n1: " instruction "\n.popsection" : "=r"(code)); \
    return gpuexpect::detail::BytesTouchedBy(code).value_or(0);                                   \
  }()

TEST(Instruction, IntegerSizes) {
  EXPECT_EQ(BYTES_TOUCHED_BY("movb $1, (%%rdi)"), 1U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movw %%ax, (%%rdi)"), 2U);
  EXPECT_EQ(BYTES_TOUCHED_BY("addl $1, (%%r9)"), 4U);
  EXPECT_EQ(BYTES_TOUCHED_BY("cmpq (%%rdi), %%rax"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movzbl (%%rdi), %%eax"), 1U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movswq (%%rdi), %%rax"), 2U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movslq (%%rdi), %%rax"), 4U);
  EXPECT_EQ(BYTES_TOUCHED_BY("lock xaddq %%rax, (%%rdi)"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("rep movsb"), 1U);
  EXPECT_EQ(BYTES_TOUCHED_BY("rep stosq"), 8U);
}

TEST(Instruction, VectorSizes) {
  EXPECT_EQ(BYTES_TOUCHED_BY("movss (%%rdi), %%xmm0"), 4U);
  EXPECT_EQ(BYTES_TOUCHED_BY("addsd (%%rdi), %%xmm9"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("cvtss2sd (%%rdi), %%xmm0"), 4U);
  EXPECT_EQ(BYTES_TOUCHED_BY("cvtsi2sdq (%%rdi), %%xmm0"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("ucomiss (%%rdi), %%xmm0"), 4U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movd (%%rdi), %%xmm0"), 4U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movq (%%rdi), %%xmm0"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movq %%xmm0, (%%rdi)"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movhps %%xmm0, (%%rdi)"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movups %%xmm0, (%%rdi)"), 16U);
  EXPECT_EQ(BYTES_TOUCHED_BY("paddd (%%rdi), %%xmm0"), 16U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vmovdqu (%%rdi), %%ymm0"), 32U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vmovntdq %%ymm0, (%%r9)"), 32U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vmovdqu64 (%%rdi), %%zmm17"), 64U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vbroadcastss (%%rdi), %%ymm0"), 4U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vfmadd231sd (%%rdi), %%xmm1, %%xmm0"), 8U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vfmadd231ps (%%rdi), %%ymm1, %%ymm0"), 32U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vaddps (%%rdi)%{1to16%}, %%zmm1, %%zmm0"), 4U);
}

TEST(Instruction, ComparisonsOfTheCLibrary) {
  EXPECT_EQ(BYTES_TOUCHED_BY("vpcmpnequb (%%rdi), %%ymm17, %%k1"), 32U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vpcmpd $4, (%%rdi), %%zmm17, %%k1"), 64U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vpternlogd $0xde, (%%rdi), %%ymm17, %%ymm20"), 32U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vptestnmb (%%rdi), %%ymm17, %%k1"), 32U);
  EXPECT_EQ(BYTES_TOUCHED_BY("pcmpistri $0x1a, (%%rdi), %%xmm0"), 16U);
  EXPECT_EQ(BYTES_TOUCHED_BY("movbe (%%rdi), %%rax"), 8U);
}

TEST(Instruction, DoesNotGuess) {
  EXPECT_EQ(BYTES_TOUCHED_BY("vmovdqu8 %%zmm0, (%%rdi)%{%%k1%}"), 0U);
  EXPECT_EQ(BYTES_TOUCHED_BY("vmaskmovps (%%rdi), %%ymm1, %%ymm0"), 0U);
  EXPECT_EQ(BYTES_TOUCHED_BY("fldt (%%rdi)"), 0U);
}

}  // namespace
