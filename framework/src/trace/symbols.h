// The names of kernels, host functions and API calls.
#pragma once

#include <string>
#include <string_view>

#include "support/prefixes.h"

namespace gpuexpect::detail {

// Returns text that is not a mangled C++ name unchanged.
std::string Demangle(std::string_view symbol);

// "cuMemcpyDtoHAsync_v2_ptsz" gives "cuMemcpyDtoHAsync"; "__cudaLaunchKernel" gives
// "cudaLaunchKernel".
std::string PlainCallName(std::string_view api_name);

// For "void lib::scale<float>(float*)", in this order: "lib::scale<float>", "lib::scale", "scale".
// The first also drops the namespaces that change with the compiler, the file or a library version.
std::string StableName(std::string_view demangled);
std::string QualifiedName(std::string_view demangled);
std::string BareName(std::string_view demangled);

// The name of a host function that is the same for every compiler, optimisation and instance of a
// template. "lib::Sort<int>(int*)::{lambda()#2}::operator()() const" gives "lib::Sort".
std::string NameInSource(std::string_view demangled);

// A lambda or a local class is named after the function around it, with that function's parameters.
// "each<Scale(float*)::{lambda(int)#1}>" gives "each<Scale::{lambda(int)#1}>". A result stays as it
// is, since names that were stored or typed pass through here again.
std::string WithoutEnclosingParameters(std::string_view text);

// Whether the compiler supplies this device function, as it does "__cuda_sm20_div_u64".
inline bool IsCompilerRoutine(std::string_view name) { return StartsWith(name, "__cuda_"); }

// Whether that library, by its name or its path, is the OpenMP runtime of GCC, Clang or Intel.
bool IsOpenMp(std::string_view library);

// Sixteen hexadecimal digits that are the same in every build and release.
std::string Fingerprint(std::string_view text);

// `*` stands for any text and `?` for one byte. Nothing else is special.
bool MatchesGlob(std::string_view glob, std::string_view text);
bool HasWildcard(std::string_view glob);

// Tries the glob with and without leading namespaces, template arguments and parameters, and in
// Python with and without leading packages and classes.
bool MatchesFunction(std::string_view glob, std::string_view demangled);

}  // namespace gpuexpect::detail
