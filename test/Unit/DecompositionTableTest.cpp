#include "Decompose/Table.h"

#include <gtest/gtest.h>

#include <set>

namespace thunder::decomposition {
namespace {

template <typename Entry>
std::set<std::string> atenTargets(const llvm::StringMap<Entry> &byTarget) {
  std::set<std::string> targets;
  for (StringRef target : byTarget.keys())
    if (target.starts_with("aten::"))
      targets.insert(target.str());
  return targets;
}

TEST(DecompositionTable, HasExactlyTheAtenOpsOfTheDialect) {
  EXPECT_EQ(atenTargets(Table::get().byTarget()), atenTargets(atenSchemas()));
}

} // namespace
} // namespace thunder::decomposition
