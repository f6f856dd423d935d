#include <gtest/gtest.h>

#include "../scale.h"

TEST(Scale, Returns) { EXPECT_NO_THROW(Scale()); }
