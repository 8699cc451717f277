// A schedule is recorded on its function as `thunder.schedule`: a `style` and some named numbers.

#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// On a scheduled function, if its schedule pass was asked: an array of the other schedules that
/// are worth timing, the most promising first.
inline constexpr llvm::StringLiteral kCandidatesAttr = "thunder.candidates";

struct FieldValues {
  unsigned least = 0;
  unsigned most = 1 << 20;
  bool arePowersOfTwo = false;
};

constexpr FieldValues powersOfTwo(unsigned least, unsigned most) { return {least, most, true}; }

/// Bit `i` stands for the style at position `i`.
using StyleSet = uint32_t;

template <typename... Style>
constexpr StyleSet styleSet(Style... styles) {
  return ((StyleSet(1) << unsigned(styles)) | ...);
}

struct ScheduleField {
  StringRef name;
  unsigned *value;
  /// What a missing field stands for.
  unsigned absent;
  FieldValues values = {};
  /// Those that use it.
  StyleSet styles = ~StyleSet(0);
};

mlir::DictionaryAttr scheduleAttr(mlir::MLIRContext *context, StringRef style,
                                  ArrayRef<ScheduleField> fields);
void writeScheduleFields(Operation *function, StringRef style, ArrayRef<ScheduleField> fields);

/// Whether the fields that the style uses have valid values, and the others are absent.
bool areWellFormed(ArrayRef<ScheduleField> fields, unsigned style);
/// What a target's `ScheduleRules::verify` does. It changes the fields.
LogicalResult verifyScheduleFields(Operation *op, Attribute schedule, ArrayRef<StringRef> styles,
                                   ArrayRef<ScheduleField> fields);

/// Sets the fields and gives the style's position in `styles`. Emits an error unless the attribute
/// is well formed and `whyNot` gives no reason against that style with those fields.
FailureOr<unsigned> readScheduleFields(Operation *function, const Plan &plan,
                                       ArrayRef<StringRef> styles, ArrayRef<ScheduleField> fields,
                                       llvm::function_ref<StringRef(unsigned style)> whyNot);
FailureOr<unsigned> readScheduleFields(Operation *function, const Plan &plan,
                                       ArrayRef<StringRef> styles, ArrayRef<ScheduleField> fields,
                                       llvm::function_ref<bool(unsigned style)> canCompute);

/// Leaves out repetitions and the function's own schedule.
void writeCandidates(Operation *function, ArrayRef<Attribute> schedules);

} // namespace thunder::kernel
