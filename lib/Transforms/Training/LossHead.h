#pragma once

#include "thunder/Dialect/Call.h"

#include <variant>

namespace thunder::training {

/// A linear layer, the cross entropy of its result, and their gradients. Every tensor between them
/// has a row for each token, and no op mixes the rows.
struct LossHead {
  /// For a call of `nll_loss_forward`. Gives a phrase for users if the ops around it do not fit.
  static std::variant<LossHead, std::string> around(Operation *loss);

  /// One of the layer's gradients.
  struct Gradient {
    /// An `mm`, or a sum over the rows.
    Operation *op;
    /// Which operand is the logits' gradient.
    unsigned operand;
    /// Whether it adds up the rows, or has a row for each.
    bool addsRows;
  };

  /// Whether `op` only arranges the rows, or leaves some out.
  static bool movesRows(Operation *op);

  Operation *product;
  Operation *loss;
  /// Null in a graph without gradients.
  Operation *lossGradient = nullptr;
  /// The ops from the product to the loss, without those two.
  SmallVector<Operation *> forward;
  /// All ops whose results have the rows, in order, from the product on.
  SmallVector<Operation *> wide;
  SmallVector<Gradient> gradients;
};

} // namespace thunder::training
