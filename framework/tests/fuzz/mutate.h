#pragma once

#include <string>

// Changes one value of a JSON text and leaves it valid, which changing bytes seldom does. Other
// text comes back as it is.
std::string WithOneValueChanged(const std::string& text, unsigned seed);
