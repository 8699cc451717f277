// A *prologue* computes a factor of a matrix product on its way in: a cast, a scale or an
// unpacking.

#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// `factor` and the nodes that it is computed from.
SmallVector<NodeId> nodesOfFactor(const Plan &plan, NodeId factor);

/// Whether `factor` is a few cheap prims on loads, which cannot fail and may so be repeated.
bool isPrologue(const Plan &plan, NodeId factor);

/// The load, if `factor` is one, or is one inside its bounds and zero outside, as padding is.
std::optional<NodeId> loadAmidZeros(const Plan &plan, NodeId factor);
/// Whether a product can read `factor`: it is such a load, or a prologue.
bool isFactor(const Plan &plan, NodeId factor);

/// As `strideAlong`, within `lanes` positions that begin at a multiple of `lanes`. There a division
/// of the axis by such a multiple stands still, and its remainder moves by one.
std::optional<Expr> strideWithinLanes(const Expr &expr, unsigned axis, unsigned lanes);

} // namespace thunder::kernel
