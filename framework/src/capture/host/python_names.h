// Names a Python function from its source file. Python 3.10 keeps no class with a function's code,
// and faulthandler prints none in any version.
#pragma once

#include <string>

namespace gpuexpect::detail {

// "mylib.layers.Attention.forward", for the code called `own_name` that is at that line. A lambda
// or a comprehension has the name of the function around it. Empty for a module's top level.
std::string DottedName(const std::string& file, int line, const std::string& own_name);

}  // namespace gpuexpect::detail
