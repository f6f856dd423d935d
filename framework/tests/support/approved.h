// Holds a message against the file in tests/approved/ that has its approved wording. After a change
// of wording, run the tests with APPROVE=1 and review those files with `git diff`.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "support/expectations.h"

// The file is named after the running test, and after `part` in a test with several messages.
// Folders that differ from run to run are replaced first.
inline void ExpectApproved(std::string text, const std::string& part = "") {
  const auto replace = [&text](const std::string& what, const std::string& with) {
    for (std::size_t at = 0; (at = text.find(what, at)) != std::string::npos; at += with.size())
      text.replace(at, what.size(), with);
  };
  for (const std::string start = testing::TempDir() + "gpuexpect ";
       text.find(start) != std::string::npos;)
    replace(text.substr(text.find(start), start.size() + sizeof "XXXXXX" - 1), "<temporary>");
  replace(SOURCE_FOLDER, "<source>");
  if (text.empty() || text.back() != '\n') text += '\n';

  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string name = test.name() + (part.empty() ? "" : "." + part) + ".txt";
  std::string suite = test.test_suite_name();
  for (std::string* each : {&name, &suite}) std::replace(each->begin(), each->end(), '/', '.');
  const auto file = std::filesystem::path(SOURCE_FOLDER "/framework/tests/approved") / suite / name;
  if (std::getenv("APPROVE") != nullptr) {
    std::filesystem::create_directories(file.parent_path());
    WriteFile(file, text);
  }
  EXPECT_EQ(ReadFile(file), text) << "If the new text is right, APPROVE=1 stores it in " << file;
}
