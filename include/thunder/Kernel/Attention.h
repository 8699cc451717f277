// The plan of a kernel that holds `prims.attention`. It reduces two axes, the keys and the depth,
// and its stores have all the others.

#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// The `products` and `result` are `Reduce` nodes, whose `source` is the axis of the columns.
struct Attention {
  /// For a plan that `attends`.
  explicit Attention(const Plan &plan);

  /// Of a query and a key, over the depth.
  struct Product {
    NodeId sum;
    NodeId query;
    NodeId key;
  };
  /// Two if the op is paired.
  SmallVector<Product, 2> products;
  NodeId result;
  NodeId value;
  NodeId score;
  NodeId mask;

  unsigned keyAxis;
  unsigned depthAxis;
  unsigned columnAxis;
  /// The axes of the queries that share their keys and values, such as grouped heads do.
  AxisSet rows;
  AxisSet batch;
  /// Without the statistics.
  Expr valueColumns;
  bool hasStatistics;
  bool isPlain;
};

} // namespace thunder::kernel
