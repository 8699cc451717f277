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
  /// Two if the op is paired, or gives the gradients: then the second is of seeds and values.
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

  /// The result is then the three gradients, `value` is the key, and no queries share keys.
  bool isForGradients;
  /// Along which `value` runs: the columns, or for the gradients the depth.
  unsigned valueAxis;
  /// For the gradients: a query's product of its seed and its output.
  NodeId mean = 0;
};

} // namespace thunder::kernel
