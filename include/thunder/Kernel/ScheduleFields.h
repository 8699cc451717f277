// A schedule is recorded on its function as `thunder.schedule`: a `style` and some named numbers.

#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

struct ScheduleField {
  StringRef name;
  unsigned *value;
  /// What a missing field stands for.
  unsigned absent;
};

void writeScheduleFields(Operation *function, StringRef style, ArrayRef<ScheduleField> fields);
/// Sets the fields and gives the style's position in `styles`. Emits an error unless the attribute
/// is well formed and `canCompute` accepts that style with those fields.
FailureOr<unsigned> readScheduleFields(Operation *function, const Plan &plan,
                                       ArrayRef<StringRef> styles, ArrayRef<ScheduleField> fields,
                                       llvm::function_ref<bool(unsigned style)> canCompute);

} // namespace thunder::kernel
