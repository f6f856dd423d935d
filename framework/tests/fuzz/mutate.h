#pragma once

#include <string>

// Changes one value of a JSON text, or every number under one key, and leaves it valid, which
// changing bytes seldom does. Other text comes back as it is.
std::string WithOneValueChanged(const std::string& text, unsigned seed);
