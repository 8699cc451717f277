// The style `dots` on 4-bit weights that never become f32. Levels are multiplied with activations
// as pairs of bf16, which is exact, and a scale applies to a sum of eight such products.

#include "Nibbles.h"
#include "ProductTiles.h"

#include "thunder/Codegen/ElementMath.h"

namespace thunder::cpu {

using namespace codegen;

namespace {

// A vector of bytes holds a block of four groups, and a lane eight levels of one group.
constexpr unsigned kWordsOfVector = 16;
constexpr int64_t kGroupsOfBlock = 4;
constexpr int64_t kBlockDepth = kGroupsOfBlock * Nibbles::kGroup;
// Each half of a lane has four levels. These are their places in a group, for the first half.
constexpr int64_t kMemberOfNibble[] = {0, 16, 1, 17};
constexpr int64_t kNibblesOfHalf = std::size(kMemberOfNibble);
// A block of a row has the activations for each nibble, and then what their sums start from.
constexpr int64_t kWordsOfBlock = (kNibblesOfHalf + 1) * kWordsOfVector;
// A level in the top of the mantissa of 16 gives `16 + level`, with no conversion.
constexpr int32_t kSixteens = 0x41804180;
constexpr int32_t kTopsOfMantissas = 0x00780078;
constexpr auto kMinusSixteens = int32_t(0xC180C180);
constexpr Microkernel kBf16Pairs{DType::BF16, DType::BF16, 2, kWordsOfVector};

Val wordsOf(Ir &ir, int32_t bits) {
  return bitcast(splat(ir.constant(ir.builder.getI32IntegerAttr(bits)), kWordsOfVector),
                 ir.builder.getF32Type());
}

/// Calls `body` for so many groups at a time, and then for those that are left.
Vals overGroups(Ir &ir, int64_t groups, int64_t atOnce, Vals state,
                llvm::function_ref<Vals(Val first, int64_t count, Vals)> body) {
  Val wholeEnd = ir.index(groups / atOnce * atOnce);
  state = ir.loop(ir.index(0), wholeEnd, atOnce, state,
                  [&](Val first, const Vals &carried) { return body(first, atOnce, carried); });
  return groups % atOnce == 0 ? state : body(wholeEnd, groups % atOnce, state);
}

Val loadFirst(Val address, Type element, unsigned lanes, int64_t count) {
  return load(address, element, lanes,
              count == lanes ? Val() : lanesBefore(address.ir->index(count), lanes));
}

Vals levelsOf(Val bytes) {
  Type single = bytes.ir->builder.getF32Type();
  Val words = regroup(bytes, bytes.ir->builder.getI32Type());
  return llvm::map_to_vector<4>(llvm::seq(kNibblesOfHalf), [&](int64_t nibble) {
    Val placed = nibble == 0 ? words << 3 : words >> (4 * nibble - 3);
    return bitcast((placed & kTopsOfMantissas) | kSixteens, single);
  });
}

/// Each of four bf16 as an f32, in the four lanes of its group.
Val spreadOverGroups(Val halves) {
  Val bits = regroup(halves, halves.ir->builder.getI16Type());
  auto lanes = llvm::map_to_vector(llvm::seq<int64_t>(2 * kWordsOfVector), [](int64_t half) {
    return half % 2 == 0 ? kGroupsOfBlock : half / 8;
  });
  return regroup(pickLanes(bits, splat(bits.like(0), kGroupsOfBlock), lanes),
                 halves.ir->builder.getF32Type());
}

} // namespace

/// Gives whether bf16 holds all of the strip's activations.
Val TileMultiplier::packForNibbles(Range strip, const Matrix &blocks, const Matrix &groupSums) {
  int64_t groups = layout.depth.constantTerm() / Nibbles::kGroup;
  Type single = ir.builder.getF32Type();
  auto packBlock = [&](Val row, Val first, int64_t count, Val anyBits) {
    Vals halves;
    Vals totals;
    for (int64_t group : llvm::seq(kGroupsOfBlock)) {
      auto read = [&](int64_t member) {
        Val depth = (first + group) * Nibbles::kGroup + member;
        Val values = group < count ? tall.alongDepth(row, depth, kWordsOfVector) : wordsOf(ir, 0);
        anyBits = anyBits | bitsOf(values);
        halves.push_back(convert(bitsOf(values) >> 16, ir.builder.getI16Type()));
        return values;
      };
      Val early = read(0);
      totals.push_back(early + read(kWordsOfVector));
    }
    store(groupSums.at(row, first), sumEach(totals, product.microkernel));
    Val all = concatenate(halves);
    Val position = first * (kWordsOfBlock / kGroupsOfBlock);
    Val start = wordsOf(ir, 0);
    for (int64_t member : kMemberOfNibble) {
      auto lanes = llvm::map_to_vector(llvm::seq<int64_t>(2 * kWordsOfVector), [&](int64_t half) {
        return half / 8 * Nibbles::kGroup + half % 8 * 2 + member;
      });
      Val pairs = regroup(pickLanes(all, all, lanes), single);
      store(blocks.at(row, position), pairs);
      start = kBf16Pairs.accumulate(pairs, wordsOf(ir, kMinusSixteens), start);
      position = position + kWordsOfVector;
    }
    store(blocks.at(row, position), start);
    return anyBits;
  };
  auto packRow = [&](Val row, const Vals &seen) {
    return overGroups(ir, groups, kGroupsOfBlock, seen, [&](Val first, int64_t count, Vals bits) {
      return Vals{packBlock(row, first, count, bits[0])};
    });
  };
  Val anyBits = ir.loop(strip.begin, strip.end, 1, {bitsOf(wordsOf(ir, 0))}, packRow)[0];
  return ~anyLane(unequal(anyBits & 0xFFFF, 0));
}

/// Gives the sums of a tile, as `multiplyDots` has them.
Vals TileMultiplier::sumNibbles(const Nibbles &nibbles, ArrayRef<Val> tileRows, Val first,
                                const Matrix &blocks, const Matrix &groupSums) const {
  int64_t groups = layout.depth.constantTerm() / Nibbles::kGroup;
  Type single = ir.builder.getF32Type();
  Type half = memoryType(ir.builder.getContext(), DType::BF16);
  Vals lines = dottedColumns(first);
  auto addOffsets = [&](Val group, int64_t count, Vals dots) {
    for (auto [j, line] : llvm::enumerate(lines)) {
      Val address = wide.addressIn(*nibbles.offsets, line, group * Nibbles::kGroup);
      Val offsets =
          convertElement(loadFirst(address, half, kWordsOfVector, count), DType::BF16, DType::F32);
      for (auto [i, row] : llvm::enumerate(tileRows)) {
        Val &sum = dots[i * kDotColumns + j];
        sum = fma(offsets, loadFirst(groupSums.at(row, group), single, kWordsOfVector, count), sum);
      }
    }
    return dots;
  };
  auto addBlock = [&](Val group, int64_t count, Vals dots) {
    Val depth = group * Nibbles::kGroup;
    for (int64_t each : llvm::seq(count))
      prefetchDots(first, depth + each * Nibbles::kGroup);
    auto vectorOf = [&](Val row, int64_t number) {
      Val position = group * (kWordsOfBlock / kGroupsOfBlock) + number * kWordsOfVector;
      return load(blocks.at(row, position), single, kWordsOfVector);
    };
    for (auto [j, line] : llvm::enumerate(lines)) {
      Vals levels = levelsOf(loadFirst(wide.addressIn(*nibbles.bytes, line, depth),
                                       ir.builder.getI8Type(), kBlockDepth / 2, count * 16));
      Val scales = spreadOverGroups(
          loadFirst(wide.addressIn(*nibbles.scales, line, depth), half, kGroupsOfBlock, count));
      for (auto [i, row] : llvm::enumerate(tileRows)) {
        Val unscaled = vectorOf(row, kNibblesOfHalf);
        for (int64_t nibble : llvm::seq(kNibblesOfHalf))
          unscaled = kBf16Pairs.accumulate(vectorOf(row, nibble), levels[nibble], unscaled);
        dots[i * kDotColumns + j] = fma(unscaled, scales, dots[i * kDotColumns + j]);
      }
    }
    return dots;
  };
  Vals dots(tileRows.size() * kDotColumns, wordsOf(ir, 0));
  dots = overGroups(ir, groups, kWordsOfVector, dots, addOffsets);
  return overGroups(ir, groups, kGroupsOfBlock, dots, addBlock);
}

Val TileMultiplier::multiplyNibbles(Range strip, const Matrix &sums) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `readSchedule` has checked it
  Nibbles nibbles = *Nibbles::of(layout, product);
  int64_t blockCount = llvm::divideCeil(layout.depth.constantTerm(), kBlockDepth);
  auto reserveRows = [&](int64_t words) {
    auto pitch = int64_t(llvm::alignTo(words, kWordsOfVector));
    Expr bytes = min(layout.rows, layout.stripRows()) * pitch * int64_t(sizeof(float));
    Matrix reserved{phase.reserveScratch(bytes), ir.index(pitch), ir.index(1)};
    reserved.base = reserved.at(-strip.begin, ir.index(0));
    return reserved;
  };
  Matrix blocks = reserveRows(blockCount * kWordsOfBlock);
  Matrix groupSums = reserveRows(blockCount * kGroupsOfBlock);

  // `faults` turns into NaN once a sum is not finite.
  auto multiplyColumns = [&](Val first, const Vals &outer) {
    prefetchScales(first);
    return ir.loop(strip.begin, strip.end, schedule.rows, outer, [&](Val row, Vals faults) {
      auto tileRows = llvm::map_to_vector(llvm::seq(schedule.rows), [&](unsigned i) {
        return i == 0 ? row : smaller(row + i, strip.end - 1);
      });
      Vals dots = sumNibbles(nibbles, tileRows, first, blocks, groupSums);
      for (int64_t i : llvm::seq<int64_t>(schedule.rows)) {
        Val totals =
            sumEach(ArrayRef(dots).slice(i * kDotColumns, kDotColumns), product.microkernel);
        storeDots(sums, row - strip.begin + i, first, totals);
        faults[0] = fma(totals, totals.like(0), faults[0]);
      }
      return faults;
    });
  };
  Val isExact = packForNibbles(strip, blocks, groupSums);
  auto areAllFinite = [&] {
    Vals none{someLanes(wordsOf(ir, 0), 0, kDotColumns)};
    return ~anyLane(isNan(overDottedColumns(none, multiplyColumns)[0]));
  };
  return ir.choose(isExact, areAllFinite, [&] { return isExact; });
}

} // namespace thunder::cpu
