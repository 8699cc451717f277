#pragma once

#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace thunder::training {

/// The cheapest set of edges that parts two nodes of a directed graph, by Dinic's algorithm.
class MinCut {
public:
  static constexpr int64_t kUncuttable = INT64_MAX / 2;

  /// The source and the sink come after these.
  explicit MinCut(unsigned nodes) : source(nodes), sink(nodes + 1), leaving(nodes + 2) {}

  void connect(unsigned from, unsigned to, int64_t price);
  /// For each node, whether it lies on the source's side. Of equal cuts, that side is the smallest.
  std::vector<bool> solve();

  const unsigned source;
  const unsigned sink;

private:
  /// Each is stored beside its reverse, at an even position.
  struct Edge {
    unsigned to;
    int64_t left;
  };

  bool findLevels();
  void saturateShortestPaths();

  std::vector<Edge> edges;
  std::vector<llvm::SmallVector<unsigned, 4>> leaving;
  /// The distance from the source along edges that have something left, or -1.
  std::vector<int> levels;
};

} // namespace thunder::training
