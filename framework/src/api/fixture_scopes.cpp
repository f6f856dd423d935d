#include "api/fixture_scopes.h"

#include <iterator>
#include <utility>

namespace gpuexpect::detail {

void FixtureScopes::Pause() {
  if (open_.empty()) return;
  open_.back().blocks = capture_.SetBlocksAside();
  for (Sighting& sighting : capture_.End()) {
    // Another thread has allocated it just now.
    if (sighting.rule != AuditRule::kLeak) open_.back().sightings.push_back(std::move(sighting));
  }
}

void FixtureScopes::Resume() {
  if (open_.empty()) return;
  capture_.Begin();
  capture_.TakeBlocksUp(open_.back().blocks);
}

std::vector<Sighting> FixtureScopes::Close() {
  if (open_.empty()) return {};
  std::vector<Sighting> earlier = std::move(open_.back().sightings);
  open_.pop_back();
  std::vector<Sighting> sightings = capture_.End();
  sightings.insert(sightings.begin(), std::make_move_iterator(earlier.begin()),
                   std::make_move_iterator(earlier.end()));
  Resume();
  return sightings;
}

void FixtureScopes::BeginTest() {
  open_.assign(1, {});
  used_.clear();
  Resume();
}

void FixtureScopes::UseShared(const std::string& key) {
  const auto fixture = fixtures_.find(key);
  if (fixture == fixtures_.end() || open_.empty() || !used_.insert(key).second) return;
  const std::vector<Sighting>& set_up = fixture->second.set_up.sightings;
  std::vector<Sighting>& tests = open_.front().sightings;
  tests.insert(tests.end(), set_up.begin(), set_up.end());
}

std::vector<Sighting> FixtureScopes::SoFar() {
  if (open_.empty()) return {};
  Pause();
  Resume();
  return std::exchange(open_.back().sightings, {});
}

std::vector<Sighting> FixtureScopes::EndTest(const AuditedTest& test) {
  for (const std::string& key : std::exchange(used_, {})) fixtures_[key].users.push_back(test);
  return Close();
}

void FixtureScopes::BeginShared() {
  Pause();
  open_.emplace_back();
  Resume();
}

void FixtureScopes::EndSetUp(const std::string& key) {
  if (open_.empty()) return;
  Pause();
  fixtures_[key] = {std::move(open_.back()), {}};
  open_.pop_back();
  Resume();
}

FixtureScopes::TearDown FixtureScopes::EndTearDown(const std::string& key) {
  Fixture fixture = std::move(fixtures_[key]);
  fixtures_.erase(key);
  capture_.TakeBlocksUp(fixture.set_up.blocks);
  TearDown done{Close(), std::move(fixture.users)};
  // pytest tears a fixture down inside the last test, which may be one of its users.
  if (used_.erase(key) == 0 || open_.empty()) return done;
  std::vector<Sighting>& tests = open_.front().sightings;
  tests.insert(tests.end(), done.sightings.begin(), done.sightings.end());
  return done;
}

}  // namespace gpuexpect::detail
