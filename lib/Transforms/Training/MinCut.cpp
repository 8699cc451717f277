#include "MinCut.h"

#include "llvm/ADT/STLExtras.h"

namespace thunder::training {

void MinCut::connect(unsigned from, unsigned to, int64_t price) {
  leaving[from].push_back(edges.size());
  edges.push_back({to, price});
  leaving[to].push_back(edges.size());
  edges.push_back({from, 0});
}

bool MinCut::findLevels() {
  levels.assign(leaving.size(), -1);
  levels[source] = 0;
  std::vector<unsigned> queue = {source};
  for (size_t next = 0; next < queue.size() && levels[sink] < 0; ++next)
    for (unsigned number : leaving[queue[next]])
      if (const Edge &edge = edges[number]; edge.left > 0 && levels[edge.to] < 0) {
        levels[edge.to] = levels[queue[next]] + 1;
        queue.push_back(edge.to);
      }
  return levels[sink] >= 0;
}

void MinCut::saturateShortestPaths() {
  std::vector<unsigned> tried(leaving.size());
  // A path may be as long as the graph is deep, so it is not kept on the stack.
  std::vector<unsigned> path;
  while (true) {
    unsigned node = path.empty() ? source : edges[path.back()].to;
    if (node == sink) {
      auto narrowest =
          std::ranges::min_element(path, {}, [&](unsigned each) { return edges[each].left; });
      int64_t flow = edges[*narrowest].left;
      for (unsigned number : path) {
        edges[number].left -= flow;
        edges[number ^ 1].left += flow;
      }
      path.erase(narrowest, path.end());
    } else if (tried[node] < leaving[node].size()) {
      unsigned number = leaving[node][tried[node]];
      if (edges[number].left > 0 && levels[edges[number].to] == levels[node] + 1)
        path.push_back(number);
      else
        ++tried[node];
    } else if (path.empty()) {
      return;
    } else {
      levels[node] = -1;
      path.pop_back();
    }
  }
}

std::vector<bool> MinCut::solve() {
  while (findLevels())
    saturateShortestPaths();
  std::vector<bool> reached;
  for (int level : llvm::drop_end(levels, 2))
    reached.push_back(level >= 0);
  return reached;
}

} // namespace thunder::training
