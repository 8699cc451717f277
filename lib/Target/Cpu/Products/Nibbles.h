// A prologue that gives `level * scale + offset`, for groups of 4-bit levels with bf16 scales.

#pragma once

#include "ProductLayout.h"

namespace thunder::cpu {

/// The prologue's three loads. A group has 16 bytes, whose low halves are its first 16 levels.
struct Nibbles {
  static constexpr int64_t kGroup = 32;

  /// Nothing unless the product's wide factor is such a prologue, with a constant depth.
  static std::optional<Nibbles> of(const ProductLayout &layout, const Product &product);

  const kernel::Node *bytes;
  const kernel::Node *scales;
  const kernel::Node *offsets;
};

/// Whether a schedule for this layout may have the key `nibbles`.
bool hasOnlyNibbles(const ProductLayout &layout);

} // namespace thunder::cpu
