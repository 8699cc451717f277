#pragma once

#include "thunder/Dialect/Schedules.h"
#include "thunder/Kernel/Accesses.h"
#include "thunder/Kernel/ScheduleFields.h"

#include <cmath>

namespace thunder::cpu {

enum class Style : uint8_t {
  /// No reductions.
  Elementwise,
  /// The same, in tiles, with the inputs that lie the other way transposed into scratch memory.
  Tiles,
  /// A thread takes a row at a time through all passes, with vectors along it.
  Rows,
  /// Each lane reduces a column of its own, through all passes.
  Columns,
  /// One pass over too few rows: threads take parts of each, and a second phase combines them.
  SplitRows,
  /// One pass down long columns: threads add up parts of the rows, and a second phase combines
  /// them.
  SplitColumns,
  /// A scan or scatter: each lane walks the serial axes in order.
  Serial,
  /// Matrix products, for which the wide factor is copied into panels that stay in the L2 cache.
  Panels,
  /// Products with few rows, which read the wide factor in place, a few of its rows at a time.
  Streams,
  /// Products with few rows, whose vectors run along the depth, as both factors lie.
  Dots,
  /// Blocks of keys go past strips of queries, with vectors along the keys and then the values.
  Attention,
};

inline bool isForProducts(Style style) { return style >= Style::Panels && style <= Style::Dots; }

struct Schedule {
  Style style = Style::Elementwise;
  /// The axis along which vectors run.
  unsigned axis = 0;
  /// LLVM spreads a vector over several registers, which unrolls the loop and its accumulators.
  unsigned lanes = 1;
  /// The lanes of the masked loop that ends an axis of unknown length.
  unsigned tailLanes = 1;
  /// How much of the axis makes a task, a tile, or a block of a sum.
  unsigned chunk = 1;
  /// Into how many parts threads split a reduction.
  unsigned parts = 1;
  /// The other axis of a tile.
  unsigned tileAxis = 0;
  /// 1 if results go straight to memory, which saves reading each line before it is overwritten.
  unsigned bypass = 0;
  /// How far on inputs are prefetched, in steps of the loop that leads through memory; 0 for not.
  unsigned ahead = 0;

  /// For products, `chunk` is the most columns of a task, and `parts` splits the rows.
  unsigned columnParts = 1;
  /// The rows whose sums stay in registers.
  unsigned rows = 1;
  /// How many words of the depth are taken at a time; 0 for all.
  unsigned depth = 0;
  /// The products that the microkernel adds to a sum at once.
  unsigned terms = 1;
  /// 1 if 4-bit weights are multiplied as pairs of bf16, where the activations allow it.
  unsigned nibbles = 0;
  /// 1 if the columns that `dots` computes together are a quarter of a task apart.
  unsigned apart = 0;
  /// 1 if `panels` prefetches from within its tiles' loops, and the memory of its results too.
  unsigned spread = 0;
};

struct Machine {
  unsigned vectorBits;
  unsigned threads;
  /// Of the last level.
  double cacheBytes = INFINITY;
  /// Of the fastest microkernels.
  unsigned termsOfBf16 = 1;
  unsigned termsOfBytes = 2;
  /// Such a core is slowed by the loads of a narrow tile, and stalls on a burst of prefetches.
  bool isIntelWithAvx512 = false;

  unsigned mostTerms(DType factors) const {
    return factors == DType::BF16 ? termsOfBf16 : byteWidth(factors) == 1 ? termsOfBytes : 1;
  }
};

/// Whether a scan or scatter can run in vectors along the plan's last axis.
bool allowsSerialLanes(const kernel::Plan &plan);
/// The small operands, used many times, that the style `columns` first copies so that they are
/// contiguous along `axis`.
SmallVector<kernel::NodeId> turnedLoads(const kernel::Plan &plan, unsigned axis);
/// The axis of an elementwise kernel along which its inputs are prefetched.
unsigned streamingAxis(const kernel::Plan &plan, const Schedule &schedule);
Schedule chooseSchedule(const kernel::Plan &plan, const Machine &machine);
/// Chooses the numbers for a style that is neither serial nor for products.
Schedule completeSchedule(const kernel::Plan &plan, const Machine &machine, Style style,
                          unsigned axis, unsigned tileAxis);
/// The value of `ahead` for a kernel that prefetches.
unsigned chooseLookahead(const kernel::Plan &plan, const Schedule &schedule);
/// The valid schedules that are worth timing beside `own`, the most promising first. They may
/// repeat.
SmallVector<Schedule> candidateSchedules(const kernel::Plan &plan, const Machine &machine,
                                         const Schedule &own);
/// On one thread, and without the cost of a launch.
double estimateNanoseconds(const kernel::Plan &plan, const Schedule &schedule);

/// Whether `readSchedule` would accept it.
bool isValid(Schedule schedule, const kernel::Plan &plan);
Attribute attributeOf(mlir::MLIRContext *context, Schedule schedule);
/// Reads a function's schedule, or emits an error if it is missing or cannot compute `plan`.
FailureOr<Schedule> readSchedule(Operation *function, const kernel::Plan &plan);
ScheduleRules cpuScheduleRules();

} // namespace thunder::cpu
