// Holds a message against the file in tests/approved/ that has its approved wording. After a change
// of wording, run the tests with APPROVE=1 and review those files with `git diff`.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "support/expectations.h"

// Without the folders that differ from run to run, and the lines of the tests' own sources.
inline std::string AsApproved(std::string text) {
  const auto replace = [&text](const std::string& what, const std::string& with) {
    for (std::size_t at = 0; (at = text.find(what, at)) != std::string::npos; at += with.size())
      text.replace(at, what.size(), with);
  };
  for (const std::string start = testing::TempDir() + "gpuexpect ";
       text.find(start) != std::string::npos;)
    replace(text.substr(text.find(start), start.size() + sizeof "XXXXXX" - 1), "<temporary>");
#ifdef BUILD_FOLDER
  replace(BUILD_FOLDER, "<build>");
  replace("'<build>/bin/gpuexpect'", "<build>/bin/gpuexpect");
#endif
  replace(SOURCE_FOLDER, "<source>");
  // How __FILE__ begins depends on the build.
  const std::string cannot_judge = ": cannot judge: ";
  for (std::size_t end = 0; (end = text.find(cannot_judge, end + 1)) != std::string::npos;) {
    const std::size_t start = text.find_last_of(" \n", end) + 1;
    const std::string place = text.substr(start, end - start);
    if (place.find("tests/") == std::string::npos) continue;
    const std::string file = std::filesystem::path(place.substr(0, place.rfind(':'))).filename();
    text.replace(start, place.size(), file + ":<line>");
    end = text.find(cannot_judge, start);
  }
  if (text.empty() || text.back() != '\n') text += '\n';
  return text;
}

inline std::filesystem::path ApprovedFile(const std::string& part = "") {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string name = test.name() + (part.empty() ? "" : "." + part) + ".txt";
  std::string suite = test.test_suite_name();
  for (std::string* each : {&name, &suite}) std::replace(each->begin(), each->end(), '/', '.');
  return std::filesystem::path(SOURCE_FOLDER "/framework/tests/approved") / suite / name;
}

inline void StoreIfApproving(const std::filesystem::path& file, const std::string& text) {
  if (std::getenv("APPROVE") == nullptr) return;
  std::filesystem::create_directories(file.parent_path());
  WriteFile(file, text);
}

// The file is named after the running test, and after `part` if the test has several.
inline void ExpectApproved(const std::string& message, const std::string& part = "") {
  const std::string text = AsApproved(message);
  const std::filesystem::path file = ApprovedFile(part);
  StoreIfApproving(file, text);
  EXPECT_EQ(ReadFile(file), text) << "If the new text is right, APPROVE=1 stores it in " << file;
}

// For a test with a series of messages. They share its file, in order, with a rule after each.
inline void ExpectNextApproved(const std::string& message) {
  const std::string rule = "========\n";
  const std::filesystem::path file = ApprovedFile();
  // A property starts afresh with each run of a test.
  const testing::TestResult& run = *testing::UnitTest::GetInstance()->current_test_info()->result();
  int earlier = 0;
  for (int at = 0; at < run.test_property_count(); ++at) {
    if (run.GetTestProperty(at).key() == std::string("messages"))
      earlier = std::stoi(run.GetTestProperty(at).value());
  }
  testing::Test::RecordProperty("messages", earlier + 1);

  const std::string text = AsApproved(message);
  StoreIfApproving(file, (earlier > 0 ? ReadFile(file) : "") + text + rule);
  std::string rest = ReadFile(file);
  for (int passed = 0; passed < earlier; ++passed)
    rest.erase(0, std::min(rest.find(rule), rest.size()) + rule.size());
  EXPECT_EQ(rest.substr(0, rest.find(rule)), text)
      << "This is message " << earlier + 1 << ". If it is right, APPROVE=1 stores it in " << file;
}
