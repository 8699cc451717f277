#include "Candidates.h"
#include "Footprint.h"

#include "thunder/Dialect/Schedules.h"
#include "thunder/Kernel/Patterns.h"
#include "thunder/Kernel/ScheduleFields.h"
#include "thunder/Kernel/Streaming.h"

#include <bit>

namespace thunder::gpu {
namespace {

constexpr StringRef kStyleNames[] = {"elementwise", "tiles", "rows", "columns", "serial", "sorted"};
constexpr unsigned kMaxThreads = 1024;
constexpr unsigned kMaxTeam = 8 * kMaxThreads;
constexpr unsigned kMaxUnrolled = 128;

SmallVector<kernel::ScheduleField> fieldsOf(Schedule &s) {
  using enum Style;
  using kernel::powersOfTwo;
  using kernel::styleSet;
  constexpr kernel::StyleSet kReductions = styleSet(Rows, Columns);
  return {{"threads", &s.threads, 1, {kWarpSize, kMaxThreads}},
          {"lanes", &s.lanes, 1, powersOfTwo(1, 16), ~styleSet(Serial)},
          {"steps", &s.steps, 0, {0, kMaxUnrolled}, styleSet(Elementwise, Rows)},
          {"team", &s.team, 1, {1, kMaxTeam}, kReductions},
          {"parts", &s.parts, 1, {1}, kReductions},
          {"tile_axis", &s.tileAxis, 0, {0, 63}, styleSet(Tiles)},
          {"tile_size", &s.tileSize, 0, powersOfTwo(1, kMaxUnrolled), styleSet(Tiles)},
          {"unroll", &s.unroll, 1, powersOfTwo(1, kMaxUnrolled), kReductions},
          {"streaming", &s.streaming, 0, {0, 1}, kReductions},
          {"staged", &s.staged, 0, {0, 1}, styleSet(Rows)},
          {"ahead", &s.ahead, 0, {0, 1}, styleSet(Rows)}};
}

StringRef whyNoTeam(const Schedule &s, const kernel::Plan &plan) {
  if (s.style == Style::Rows && s.team == s.threads)
    return s.threads % kWarpSize == 0 ? "" : "'threads' must be a multiple of 32";
  if (!std::has_single_bit(s.threads) || !std::has_single_bit(s.team))
    return "'threads' and 'team' must be powers of two, unless a whole block takes each row";
  if (s.team <= s.threads * (s.style == Style::Rows ? largestCluster(plan) : 1))
    return {};
  return "'team' must be at most 'threads', or for rows up to 8 times that if the module describes "
         "a GPU with clusters (sm_90 or later)";
}

StringRef whyCannotKeepRow(const Schedule &s, const kernel::Plan &plan) {
  bool crosses = !plan.crossReductions().empty();
  int64_t length = plan.count(plan.reduced).asConstant().value_or(0);
  if (s.steps > 0 && length > s.steps * s.lanes * s.team)
    return "'steps' times 'lanes' times 'team' must cover a row";
  if (s.ahead != 0 && (!crosses || s.steps == 0))
    return "'ahead' needs a kernel that also sums columns, and 'steps'";
  if (s.staged == 0)
    return {};
  if (crosses || s.steps != 0 || Stage::of(plan).bytes == 0)
    return "'staged' needs a row that several passes read, no column sums and no 'steps'";
  return stagedBytes(plan, s, length / s.lanes).constantTerm() <= stageCapacity(plan, s)
             ? ""
             : "a block's share of a 'staged' row must fit in shared memory";
}

StringRef whyCannotReduce(const Schedule &s, const kernel::Plan &plan) {
  bool alongReduced = (plan.reduced & kernel::only(plan.extents.size() - 1)) != 0;
  if (alongReduced != (s.style == Style::Rows))
    return "the style must be \"rows\" if the last axis is reduced, and else \"columns\"";
  if (s.parts > 1 && (plan.numPasses() > 1 || s.steps > 0 || s.team > s.threads) &&
      plan.crossReductions().empty())
    return "'parts' needs a kernel of one pass, no 'steps' and no cluster";
  return whyCannotKeepRow(s, plan);
}

/// For a schedule whose fields are well formed, and the plan that it follows.
StringRef whyCannotFollow(const Schedule &s, const kernel::Plan &plan) {
  if (plan.multiplies() || plan.attends())
    return "no schedule computes a matrix product";
  if (StringRef reason = whyNoTeam(s, plan); !reason.empty())
    return reason;
  if (std::max(s.steps, s.unroll) * s.lanes > kMaxUnrolled)
    return "'lanes' times 'steps' or 'unroll' must be at most 128";
  if (sumsRows(plan) || s.style == Style::Sorted)
    return sumsRows(plan) && s.style == Style::Sorted && (s.lanes == 1 || !plan.extents.empty())
               ? ""
               : "a scatter that adds rows to zeros, and nothing else, takes the style \"sorted\"";
  if (plan.ordered || s.style == Style::Serial)
    return plan.ordered && s.style == Style::Serial
               ? ""
               : "scans and scatters, and nothing else, take the style \"serial\"";
  if (plan.extents.empty() && (s.style != Style::Elementwise || s.lanes != 1))
    return "a kernel with no loops takes the style \"elementwise\", and one lane";
  if ((plan.reduced != 0) != (s.style == Style::Rows || s.style == Style::Columns))
    return "reductions, and nothing else, take the styles \"rows\" and \"columns\"";
  if (s.style == Style::Elementwise)
    return s.steps > 0 ? "" : "'steps' must be at least 1";
  if (s.style == Style::Tiles) {
    if (s.tileAxis + 1 >= plan.extents.size())
      return "'tile_axis' must come before the last axis";
    if (s.tileSize < s.lanes || s.tileSize * s.tileSize < s.threads * s.lanes)
      return "a tile must have a vector for each thread";
  } else if (StringRef reason = whyCannotReduce(s, plan); !reason.empty()) {
    return reason;
  }
  return sharedBytes(plan, s) <= kMaxSharedBytes ? "" : "it needs too much shared memory";
}

StringRef whyCannotCompute(const Schedule &schedule, const kernel::Plan &plan) {
  if (schedule.streaming == 0)
    return whyCannotFollow(schedule, plan);
  std::optional<kernel::Plan> streaming = withStreamingSums(plan);
  return streaming ? whyCannotFollow(schedule, *streaming) : "it has no sum that can stream";
}

LogicalResult verifyGpuSchedule(Operation *op, Attribute attribute) {
  Schedule schedule;
  return verifyScheduleFields(op, attribute, kStyleNames, fieldsOf(schedule));
}

FailureOr<unsigned> followGpuSchedule(Operation *function, kernel::Plan &plan) {
  FailureOr<Schedule> schedule = readSchedule(function, plan);
  if (failed(schedule))
    return failure();
  if (schedule->streaming != 0)
    plan = *withStreamingSums(plan);
  return unsigned(plan.extents.size() - 1);
}

} // namespace

ScheduleRules gpuScheduleRules() { return {verifyGpuSchedule, followGpuSchedule}; }

bool isValid(Schedule schedule, const kernel::Plan &plan) {
  return areWellFormed(fieldsOf(schedule), unsigned(schedule.style)) &&
         whyCannotCompute(schedule, plan).empty();
}

Attribute attributeOf(mlir::MLIRContext *context, Schedule schedule) {
  return scheduleAttr(context, kStyleNames[unsigned(schedule.style)], fieldsOf(schedule));
}

void recordSchedule(Operation *function, Schedule schedule) {
  function->setAttr(kScheduleAttr, attributeOf(function->getContext(), schedule));
}

FailureOr<Schedule> readSchedule(Operation *function, const kernel::Plan &plan) {
  Schedule schedule;
  auto whyNot = [&](unsigned style) {
    schedule.style = Style(style);
    return whyCannotCompute(schedule, plan);
  };
  if (failed(readScheduleFields(function, plan, kStyleNames, fieldsOf(schedule), whyNot)))
    return failure();
  return schedule;
}

} // namespace thunder::gpu
