#include "capture/access/node_matching.h"

#include <gmock/gmock.h>

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;

// A capital letter is a kernel's name, and "c" is a copy.
NodeLook LookOf(char letter) {
  return letter == 'c' ? NodeLook{NodeLook::Kind::kCopy}
                       : NodeLook{NodeLook::Kind::kKernel, {letter}};
}

std::vector<Index> Match(const std::string& nodes, const std::vector<std::vector<Index>>& after,
                         const std::string& submitted) {
  Graph graph;
  std::map<Index, NodeLook> looks;
  for (Index at = 0; at < SizeOf(nodes); ++at) {
    graph.nodes.push_back({Action::kNone, kNone, after[at], {}});
    looks[at] = LookOf(nodes[at]);
  }
  std::vector<NodeLook> launched;
  for (const char letter : submitted) launched.push_back(LookOf(letter));
  return MatchNodes(graph, looks, launched);
}

TEST(NodeMatching, DistinctNodesAreMatchedInAnyOrder) {
  EXPECT_THAT(Match("ABC", {{}, {0}, {0}}, "CAB"), ElementsAre(2, 0, 1));
}

TEST(NodeMatching, LikeNodesAreMatchedAlongAPath) {
  EXPECT_THAT(Match("ABCA", {{}, {0}, {0}, {1}}, "ABAC"), ElementsAre(0, 1, 3, 2));
}

TEST(NodeMatching, LikeKernelsOnTwoBranchesAreNotGuessed) {
  EXPECT_THAT(Match("AAcc", {{}, {}, {0}, {1}}, "AcAc"), ElementsAre(kNone, 2, kNone, 3));
}

TEST(NodeMatching, NorAreTheyIfTheDriverHasLeftTheGraphsOrder) {
  EXPECT_THAT(Match("ABA", {{}, {0}, {1}}, "AAB"), ElementsAre(kNone, kNone, 1));
}

TEST(NodeMatching, WorkThatTheGraphDoesNotHaveIsLeftOut) {
  EXPECT_THAT(Match("AB", {{}, {0}}, "ABBX"), ElementsAre(0, kNone, kNone, kNone));
}

}  // namespace
}  // namespace gpuexpect::detail
