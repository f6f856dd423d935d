// GPU_TEST, GPU_TEST_F, GPU_TEST_P and GPU_TYPED_TEST: GoogleTest's macros, plus a skip where no
// GPU can be used. With GPUEXPECT_REQUIRE_GPU=1 the skip is a failure. Either way the fixture is
// not constructed.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <new>

namespace gpuexpect::detail {

// Skips or fails the running test and returns false if no GPU can be used.
bool ClaimGpu() noexcept;

// A new-expression whose noexcept allocation function returns null runs no constructor, and
// GoogleTest accepts a null test that is already skipped or failed.
template <typename Fixture>
class OnGpu : public Fixture {
 public:
  static void* operator new(std::size_t size) noexcept {
    return ClaimGpu() ? ::operator new(size, std::align_val_t{alignof(OnGpu)}) : nullptr;
  }
  static void operator delete(void* test) noexcept {
    ::operator delete(test, std::align_val_t{alignof(OnGpu)});
  }
};

template <typename Suite, typename Test>
bool AddParameterizedTest(const char* suite, const char* name, const char* file, int line) {
  const ::testing::internal::CodeLocation location(file, line);
  ::testing::UnitTest::GetInstance()
      ->parameterized_test_registry()
      .GetTestSuitePatternHolder<Suite>(suite, location)
      ->AddTestPattern(suite, name, new ::testing::internal::TestMetaFactory<Test>(), location);
  return true;
}

}  // namespace gpuexpect::detail

#define GPU_TEST(suite, name)                                           \
  GTEST_TEST_(suite, name, ::gpuexpect::detail::OnGpu<::testing::Test>, \
              ::testing::internal::GetTestTypeId())

#define GPU_TEST_F(fixture, name)                                 \
  GTEST_TEST_(fixture, name, ::gpuexpect::detail::OnGpu<fixture>, \
              ::testing::internal::GetTypeId<fixture>())

// Instantiate it with INSTANTIATE_TEST_SUITE_P.
#define GPU_TEST_P(fixture, name)                                                                \
  class GTEST_TEST_CLASS_NAME_(fixture, name) : public ::gpuexpect::detail::OnGpu<fixture> {     \
    void TestBody() override;                                                                    \
    static const bool kRegistered;                                                               \
  };                                                                                             \
  const bool GTEST_TEST_CLASS_NAME_(fixture, name)::kRegistered =                                \
      ::gpuexpect::detail::AddParameterizedTest<fixture, GTEST_TEST_CLASS_NAME_(fixture, name)>( \
          #fixture, #name, __FILE__, __LINE__);                                                  \
  void GTEST_TEST_CLASS_NAME_(fixture, name)::TestBody()

// Declare its types with TYPED_TEST_SUITE.
// NOLINTBEGIN(bugprone-macro-parentheses): `fixture` names a template.
#define GPU_TYPED_TEST(fixture, name)                                                          \
  template <typename GpuexpectType>                                                            \
  class GTEST_TEST_CLASS_NAME_(fixture, name)                                                  \
      : public ::gpuexpect::detail::OnGpu<fixture<GpuexpectType>> {                            \
    using TestFixture = fixture<GpuexpectType>;                                                \
    using TypeParam = GpuexpectType;                                                           \
    void TestBody() override;                                                                  \
  };                                                                                           \
  [[maybe_unused]] static const bool gpuexpect_##fixture##_##name##_registered =               \
      ::testing::internal::TypeParameterizedTest<                                              \
          fixture, ::testing::internal::TemplateSel<GTEST_TEST_CLASS_NAME_(fixture, name)>,    \
          GTEST_TYPE_PARAMS_(fixture)>::Register("", {__FILE__, __LINE__}, #fixture, #name, 0, \
                                                 ::testing::internal::GenerateNames<           \
                                                     GTEST_NAME_GENERATOR_(fixture),           \
                                                     GTEST_TYPE_PARAMS_(fixture)>());          \
  template <typename GpuexpectType>                                                            \
  void GTEST_TEST_CLASS_NAME_(fixture, name)<GpuexpectType>::TestBody()
// NOLINTEND(bugprone-macro-parentheses)
