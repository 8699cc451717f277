#include "HostMath.h"

#include "Kernels.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

namespace thunder::nvvm {
namespace {

/// What libdevice and libm both have, by the name of the f64 version.
constexpr llvm::StringLiteral kLibmFunctions[] = {
    "acos",     "acosh", "asin", "asinh",     "atan",      "atan2",  "atanh",     "cbrt",   "ceil",
    "copysign", "cos",   "cosh", "erf",       "erfc",      "exp",    "exp10",     "exp2",   "expm1",
    "fabs",     "floor", "fma",  "fmax",      "fmin",      "fmod",   "hypot",     "lgamma", "log",
    "log10",    "log1p", "log2", "nearbyint", "nextafter", "pow",    "remainder", "rint",   "round",
    "sin",      "sinh",  "sqrt", "tan",       "tanh",      "tgamma", "trunc"};

/// Null if the host has no such function.
llvm::Value *callOnHost(llvm::IRBuilder<> &builder, llvm::CallInst &call, llvm::StringRef name) {
  // The exact function stands in for its approximation.
  name.consume_front("fast_");
  llvm::Type *type = call.getType();
  llvm::StringRef stem = name;
  if (!type->isDoubleTy() && !(type->isFloatTy() && stem.consume_back("f")))
    return nullptr;
  llvm::SmallVector<llvm::Value *> arguments(call.args());
  if (stem == "rsqrt" && arguments.size() == 1 && arguments[0]->getType() == type)
    return builder.CreateFDiv(llvm::ConstantFP::get(type, 1),
                              builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, arguments[0]));
  if (!llvm::is_contained(kLibmFunctions, stem))
    return nullptr;
  return builder.CreateCall(call.getModule()->getOrInsertFunction(name, call.getFunctionType()),
                            arguments);
}

/// As `cvt.rn.bf16.f32` does it. LLVM would call a function that older C runtimes lack.
llvm::Value *roundToBf16(llvm::IRBuilder<> &builder, llvm::Value *single, llvm::Type *type) {
  llvm::Type *words = type->getWithNewType(builder.getInt32Ty());
  auto word = [&](uint32_t number) { return llvm::ConstantInt::get(words, number); };
  llvm::Value *bits = builder.CreateBitCast(single, words);
  llvm::Value *isOdd = builder.CreateAnd(builder.CreateLShr(bits, 16), 1);
  llvm::Value *rounded = builder.CreateAdd(builder.CreateAdd(bits, word(0x7FFF)), isOdd);
  llvm::Value *upper = builder.CreateSelect(builder.CreateFCmpUNO(single, single), word(0x7FFF),
                                            builder.CreateLShr(rounded, 16));
  return builder.CreateBitCast(builder.CreateTrunc(upper, words->getWithNewBitWidth(16)), type);
}

llvm::Error rewrite(llvm::Instruction &instruction) {
  llvm::IRBuilder<> builder(&instruction);
  llvm::Value *replacement = nullptr;
  if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    llvm::StringRef callee = call->getCalledOperand()->getName();
    if (llvm::StringRef name = callee; name.consume_front(kLibdevicePrefix)) {
      replacement = callOnHost(builder, *call, name);
      if (!replacement)
        return llvm::createStringError("the emulator has no '" + callee + "' of that type");
    }
  } else if (auto *narrowing = llvm::dyn_cast<llvm::FPTruncInst>(&instruction)) {
    if (narrowing->getSrcTy()->getScalarType()->isFloatTy() &&
        narrowing->getDestTy()->getScalarType()->isBFloatTy())
      replacement = roundToBf16(builder, narrowing->getOperand(0), narrowing->getDestTy());
  }
  if (replacement) {
    instruction.replaceAllUsesWith(replacement);
    instruction.eraseFromParent();
  }
  return llvm::Error::success();
}

} // namespace

llvm::Error useHostMath(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::make_early_inc_range(llvm::instructions(function)))
      if (llvm::Error error = rewrite(instruction))
        return error;
  return llvm::Error::success();
}

} // namespace thunder::nvvm
