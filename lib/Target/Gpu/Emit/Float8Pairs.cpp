// The instructions that convert two 8-bit floats at a time.

#include "PhaseEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace thunder::gpu {

using namespace codegen;

namespace {

constexpr unsigned kFirstArchWithFloat8 = 89;
constexpr int kFloat8Sign = 0x80;
constexpr int kFloat8SignShift = 24;
/// On the `or` that gives NaNs their signs back.
constexpr llvm::StringLiteral kSignsNans = "signs_nans";

bool convertsInPairs(Val value) {
  GpuAttr gpu = gpuOf(value.ir->function());
  return gpu && gpu.getArch() >= kFirstArchWithFloat8 &&
         (value.lanes() == 1 || value.lanes() % 2 == 0);
}

Val signByte(Val single) {
  Type byte = single.ir->builder.getI8Type();
  if (single.lanes() == 1)
    return convert(bitsOf(single) >> kFloat8SignShift, byte) & kFloat8Sign;
  // Picking bytes takes half the instructions of shifting words.
  Val bytes = regroup(single, byte);
  auto highest = llvm::map_to_vector(llvm::seq<int64_t>(single.lanes()), [](int64_t i) {
    return (i + 1) * int64_t(sizeof(float)) - 1;
  });
  return pickLanes(bytes, bytes, highest) & kFloat8Sign;
}

Val narrowInPairs(Val single, DType to) {
  mlir::Builder &types = single.ir->builder;
  unsigned lanes = single.lanes();
  StringRef name =
      to == DType::F8E4M3FN ? "llvm.nvvm.ff.to.e4m3x2.rn" : "llvm.nvvm.ff.to.e5m2x2.rn";
  Vals pairs;
  for (unsigned low = 0; low < lanes; low += 2)
    pairs.push_back(single.ir->callIntrinsic(name, types.getI16Type(),
                                             {lane(single, low + 1), lane(single, low)}));
  Val bits = lanes == 1   ? convert(pairs[0], types.getI8Type())
             : lanes == 2 ? regroup(pairs[0], types.getI8Type())
                          : regroup(fromLanes(pairs), types.getI8Type());
  // The instruction stops at the largest number, whose code is one below infinity's.
  constexpr double kLeastToOverflow = 61440;
  if (to == DType::F8E5M2)
    bits = bits + zeroExtend(abs(single) >= kLeastToOverflow, types.getI8Type());
  // And it drops the sign of a NaN.
  Val signedBits = bits | signByte(single);
  signedBits.value.getDefiningOp()->setAttr(kSignsNans, types.getUnitAttr());
  return signedBits;
}

/// Widening drops the sign of a NaN too, so a number that goes there and back need not regain it.
Val withAnyNanSigns(Val bits) {
  Operation *maker = bits.value.getDefiningOp();
  return maker && maker->hasAttr(kSignsNans) ? bits.ir->wrap(maker->getOperand(0)) : bits;
}

Val widenInPairs(Val bits) {
  mlir::Builder &types = bits.ir->builder;
  unsigned lanes = bits.lanes();
  Val pairs = lanes == 1 ? zeroExtend(bits, types.getI16Type()) : regroup(bits, types.getI16Type());
  Vals singles;
  for (unsigned pair : llvm::seq(pairs.lanes())) {
    Val halves =
        bits.ir->callIntrinsic("llvm.nvvm.e4m3x2.to.f16x2.rn",
                               mlir::VectorType::get(2, types.getF16Type()), lane(pairs, pair));
    for (unsigned i : {0, 1})
      singles.push_back(convert(lane(halves, i), types.getF32Type()));
  }
  return lanes == 1 ? singles[0] : fromLanes(singles);
}

} // namespace

Val PhaseEmitter::widenFloat8(Val bits, DType from) {
  return from == DType::F8E4M3FN && convertsInPairs(bits) ? widenInPairs(withAnyNanSigns(bits))
                                                          : Val();
}

Val PhaseEmitter::narrowToFloat8(Val single, DType to) {
  bool hasInstruction = to == DType::F8E4M3FN || to == DType::F8E5M2;
  return hasInstruction && convertsInPairs(single) ? narrowInPairs(single, to) : Val();
}

} // namespace thunder::gpu
