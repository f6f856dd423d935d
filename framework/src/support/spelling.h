// Messages name options and selectors as the user writes them, in C++ or in Python.
#pragma once

namespace gpuexpect::detail {

// For the rest of the process.
void SpellForPython();
bool SpellsForPython();

inline const char* Spelt(const char* in_cpp, const char* in_python) {
  return SpellsForPython() ? in_python : in_cpp;
}

inline const char* BeforeEachOption() { return Spelt("Options().BeforeEach", "before_each="); }
inline const char* OnceOption() { return Spelt("Once()", "once=True or no_waits()"); }
inline const char* CountersOption() {
  return Spelt("experimental::WithCounters()", "experimental.Options(counters=True)");
}
inline const char* SamplingOption() {
  return Spelt("experimental::WithSampling()", "experimental.Options(sampling=True)");
}
inline const char* UpdateOption() { return Spelt("GPUEXPECT_UPDATE=1", "--gpuexpect-update"); }

}  // namespace gpuexpect::detail
