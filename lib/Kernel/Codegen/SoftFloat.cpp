#include "thunder/Codegen/SoftFloat.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"

namespace thunder::codegen {
namespace {

// An f32 has 13 more bits of mantissa than an f16, and 112 more in the bias of its exponent.
constexpr uint32_t kExtraMantissaBits = 13;
constexpr uint32_t kExtraBias = 112 << 23;
constexpr uint32_t kHalfSign = 0x8000;
constexpr uint32_t kHalfInfinity = 0x7C00;
constexpr uint32_t kLeastNormalHalf = 0x0400;
constexpr uint32_t kSingleInfinity = 0x7F800000;

struct HalfConversion {
  llvm::StringLiteral name;
  llvm::Type::TypeID from, to;
};
constexpr HalfConversion kHalfConversions[] = {
    {"__extendhfsf2", llvm::Type::HalfTyID, llvm::Type::FloatTyID},
    {"__extendhfdf2", llvm::Type::HalfTyID, llvm::Type::DoubleTyID},
    {"__truncsfhf2", llvm::Type::FloatTyID, llvm::Type::HalfTyID},
    {"__truncdfhf2", llvm::Type::DoubleTyID, llvm::Type::HalfTyID},
};

// Neither conversion computes with a subnormal f32, which the thread may be flushing to zero.

llvm::Value *widenHalf(llvm::IRBuilder<> &builder, llvm::Value *half) {
  llvm::Type *words = half->getType()->getWithNewType(builder.getInt32Ty());
  llvm::Type *singles = words->getWithNewType(builder.getFloatTy());
  auto word = [&](uint32_t number) { return llvm::ConstantInt::get(words, number); };
  llvm::Value *bits =
      builder.CreateZExt(builder.CreateBitCast(half, words->getWithNewBitWidth(16)), words);
  llvm::Value *size = builder.CreateAnd(bits, kHalfSign - 1);
  llvm::Value *moved = builder.CreateShl(size, kExtraMantissaBits);
  llvm::Value *large = builder.CreateSelect(builder.CreateICmpULT(size, word(kHalfInfinity)),
                                            builder.CreateAdd(moved, word(kExtraBias)),
                                            builder.CreateOr(moved, kSingleInfinity));
  llvm::Value *small = builder.CreateFMul(builder.CreateSIToFP(size, singles),
                                          llvm::ConstantFP::get(singles, 0x1p-24));
  llvm::Value *result = builder.CreateSelect(builder.CreateICmpULT(size, word(kLeastNormalHalf)),
                                             builder.CreateBitCast(small, words), large);
  llvm::Value *sign = builder.CreateShl(builder.CreateAnd(bits, kHalfSign), 16);
  return builder.CreateBitCast(builder.CreateOr(result, sign), singles);
}

llvm::Value *narrowToHalf(llvm::IRBuilder<> &builder, llvm::Value *single) {
  llvm::Type *words = single->getType()->getWithNewType(builder.getInt32Ty());
  auto word = [&](uint32_t number) { return llvm::ConstantInt::get(words, number); };
  llvm::Value *bits = builder.CreateBitCast(single, words);
  llvm::Value *size = builder.CreateAnd(bits, INT32_MAX);
  llvm::Value *isOdd = builder.CreateAnd(builder.CreateLShr(size, kExtraMantissaBits), 1);
  llvm::Value *rounded =
      builder.CreateAdd(builder.CreateSub(size, word(kExtraBias - 0xFFF)), isOdd);
  llvm::Value *large = builder.CreateBinaryIntrinsic(
      llvm::Intrinsic::umin, builder.CreateLShr(rounded, kExtraMantissaBits), word(kHalfInfinity));
  // The last place of 0.5 is that of a subnormal f16, so the addition does the rounding.
  llvm::Value *offset = llvm::ConstantFP::get(single->getType(), 0.5);
  llvm::Value *sum = builder.CreateFAdd(builder.CreateBitCast(size, single->getType()), offset);
  llvm::Value *small =
      builder.CreateSub(builder.CreateBitCast(sum, words), builder.CreateBitCast(offset, words));
  llvm::Value *isSmall =
      builder.CreateICmpULT(size, word(kExtraBias + (kLeastNormalHalf << kExtraMantissaBits)));
  llvm::Value *result =
      builder.CreateSelect(builder.CreateICmpUGT(size, word(kSingleInfinity)), word(0x7E00),
                           builder.CreateSelect(isSmall, small, large));
  result = builder.CreateOr(result, builder.CreateAnd(builder.CreateLShr(bits, 16), kHalfSign));
  return builder.CreateBitCast(builder.CreateTrunc(result, words->getWithNewBitWidth(16)),
                               words->getWithNewType(builder.getHalfTy()));
}

/// Null unless one side is f16 and the other f32 or f64.
llvm::Value *convertHalf(llvm::IRBuilder<> &builder, llvm::Value *value, llvm::Type *type) {
  llvm::Type *from = value->getType()->getScalarType();
  llvm::Type *to = type->getScalarType();
  if (from->isHalfTy() && (to->isFloatTy() || to->isDoubleTy()))
    return builder.CreateFPExt(widenHalf(builder, value), type);
  if (to->isHalfTy() && (from->isFloatTy() || from->isDoubleTy()))
    return narrowToHalf(builder, from->isDoubleTy() ? roundToOdd(builder, value) : value);
  return nullptr;
}

/// The product of two f32 is exact in f64. Their sum with a third is rounded to odd, by the error
/// that Knuth's two-sum gives, so that narrowing it rounds as one instruction would.
llvm::Value *multiplyAddInDoubles(llvm::IRBuilder<> &builder, llvm::CallInst &call) {
  llvm::Type *doubles = call.getType()->getWithNewType(builder.getDoubleTy());
  llvm::Type *words = doubles->getWithNewType(builder.getInt64Ty());
  auto operand = [&](unsigned position) {
    return builder.CreateFPExt(call.getArgOperand(position), doubles);
  };
  llvm::Value *factor = operand(0);
  llvm::Value *product = builder.CreateFMul(factor, operand(1));
  llvm::Value *addend = operand(2);
  llvm::Value *sum = builder.CreateFAdd(product, addend);
  llvm::Value *added = builder.CreateFSub(sum, product);
  llvm::Value *lostOfProduct = builder.CreateFSub(product, builder.CreateFSub(sum, added));
  llvm::Value *error = builder.CreateFAdd(lostOfProduct, builder.CreateFSub(addend, added));
  llvm::Value *isInexact =
      builder.CreateZExt(builder.CreateFCmpONE(error, llvm::ConstantFP::getZero(doubles)), words);
  llvm::Value *bits = builder.CreateBitCast(sum, words);
  llvm::Value *signsDiffer =
      builder.CreateLShr(builder.CreateXor(bits, builder.CreateBitCast(error, words)), 63);
  llvm::Value *cut = builder.CreateSub(bits, builder.CreateAnd(signsDiffer, isInexact));
  return builder.CreateFPTrunc(builder.CreateBitCast(builder.CreateOr(cut, isInexact), doubles),
                               call.getType());
}

/// The product of two bf16 is exact in f32, so nothing needs to be fused.
llvm::Value *multiplyAddPairs(llvm::IRBuilder<> &builder, llvm::IntrinsicInst &call) {
  llvm::Value *sums = call.getArgOperand(0);
  llvm::Type *words = sums->getType()->getWithNewType(builder.getInt32Ty());
  for (bool isUpper : {true, false}) {
    auto term = [&](unsigned operand) {
      llvm::Value *pairs = builder.CreateBitCast(call.getArgOperand(operand), words);
      return builder.CreateBitCast(isUpper ? builder.CreateAnd(pairs, 0xFFFF0000)
                                           : builder.CreateShl(pairs, 16),
                                   sums->getType());
    };
    llvm::Value *left = term(1);
    sums = builder.CreateFAdd(sums, builder.CreateFMul(left, term(2)));
  }
  return sums;
}

/// Sums, in each lane of the result, the products of the narrower lanes of `a` and `b` within it.
llvm::Value *addNeighbours(llvm::IRBuilder<> &builder, llvm::Value *a, bool isSigned,
                           llvm::Value *b, llvm::Value *sums) {
  llvm::Type *words = sums->getType();
  unsigned bits = a->getType()->getScalarSizeInBits();
  for (unsigned above = 0; above < 32; above += bits) {
    auto term = [&](llvm::Value *terms, bool hasSign) {
      llvm::Value *highest = builder.CreateShl(builder.CreateBitCast(terms, words), above);
      return hasSign ? builder.CreateAShr(highest, 32 - bits)
                     : builder.CreateLShr(highest, 32 - bits);
    };
    llvm::Value *left = term(a, isSigned);
    sums = builder.CreateAdd(sums, builder.CreateMul(left, term(b, true)));
  }
  return sums;
}

llvm::Value *lookUpLanes(llvm::IRBuilder<> &builder, llvm::Value *table, llvm::Value *positions) {
  unsigned lanes = llvm::cast<llvm::FixedVectorType>(table->getType())->getNumElements();
  positions = builder.CreateAnd(positions, lanes - 1);
  llvm::Value *found = table;
  for (unsigned lane = 0; lane < lanes; ++lane)
    found = builder.CreateInsertElement(
        found, builder.CreateExtractElement(table, builder.CreateExtractElement(positions, lane)),
        lane);
  return found;
}

/// Null unless `call` is a microkernel's instruction that the processor lacks.
llvm::Value *expandMicrokernel(llvm::IRBuilder<> &builder, llvm::IntrinsicInst &call,
                               const Processor &processor) {
  using namespace llvm::Intrinsic;
  auto pairsUnless = [&](llvm::StringRef feature) {
    return processor.has(feature)
               ? nullptr
               : addNeighbours(builder, call.getArgOperand(0), true, call.getArgOperand(1),
                               llvm::Constant::getNullValue(call.getType()));
  };
  switch (call.getIntrinsicID()) {
  case x86_avx512bf16_dpbf16ps_128:
  case x86_avx512bf16_dpbf16ps_256:
  case x86_avx512bf16_dpbf16ps_512:
    return processor.has("avx512bf16") ? nullptr : multiplyAddPairs(builder, call);
  case x86_avx512_permvar_sf_512:
    return processor.has("avx512f")
               ? nullptr
               : lookUpLanes(builder, call.getArgOperand(0), call.getArgOperand(1));
  case x86_sse2_pmadd_wd:
    return pairsUnless("sse3");
  case x86_avx2_pmadd_wd:
    return pairsUnless("avx2");
  case x86_avx512_pmaddw_d_512:
    return pairsUnless("avx512bw");
  case x86_avx512_vpdpbusd_128:
  case x86_avx512_vpdpbusd_256:
    if (processor.has("avxvnni"))
      return nullptr;
    [[fallthrough]];
  case x86_avx512_vpdpbusd_512:
    return processor.has("avx512vnni")
               ? nullptr
               : addNeighbours(builder, call.getArgOperand(1), false, call.getArgOperand(2),
                               call.getArgOperand(0));
  default:
    return nullptr;
  }
}

} // namespace

void expandMissingInstructions(llvm::Module &module, const Processor &processor) {
  bool convertsHalves = processor.has("f16c") || processor.has("neon");
  bool fuses = processor.has("fma") || processor.has("fma4") || processor.has("neon");
  for (llvm::Function &function : module)
    for (llvm::Instruction &old : llvm::make_early_inc_range(llvm::instructions(function))) {
      llvm::IRBuilder<> builder(&old);
      auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(&old);
      llvm::Value *replacement = nullptr;
      if (!convertsHalves && llvm::isa<llvm::FPExtInst, llvm::FPTruncInst>(old))
        replacement = convertHalf(builder, old.getOperand(0), old.getType());
      else if (!fuses && call && call->getIntrinsicID() == llvm::Intrinsic::fma &&
               old.getType()->getScalarType()->isFloatTy())
        replacement = multiplyAddInDoubles(builder, *call);
      else if (call)
        replacement = expandMicrokernel(builder, *call, processor);
      if (replacement) {
        old.replaceAllUsesWith(replacement);
        old.eraseFromParent();
      }
    }
}

void defineHalfConversions(llvm::Module &module) {
  llvm::LLVMContext &context = module.getContext();
  for (const HalfConversion &conversion : kHalfConversions) {
    llvm::Type *from = llvm::Type::getPrimitiveType(context, conversion.from);
    llvm::Type *to = llvm::Type::getPrimitiveType(context, conversion.to);
    auto *function =
        llvm::Function::Create(llvm::FunctionType::get(to, from, /*isVarArg=*/false),
                               llvm::GlobalValue::WeakODRLinkage, conversion.name, module);
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(context, "", function));
    builder.CreateRet(convertHalf(builder, function->getArg(0), to));
  }
}

bool isHalfConversion(llvm::StringRef function) {
  return llvm::any_of(kHalfConversions, [&](const HalfConversion &conversion) {
    return conversion.name == function;
  });
}

llvm::Value *roundToOdd(llvm::IRBuilder<> &builder, llvm::Value *wide) {
  llvm::Type *words = wide->getType()->getWithNewType(builder.getInt32Ty());
  llvm::Value *nearest = builder.CreateFPTrunc(wide, words->getWithNewType(builder.getFloatTy()));
  llvm::Value *back = builder.CreateFPExt(nearest, wide->getType());
  llvm::Value *hasGrown =
      builder.CreateFCmpOGT(builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, back),
                            builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, wide));
  llvm::Value *cut =
      builder.CreateSub(builder.CreateBitCast(nearest, words), builder.CreateZExt(hasGrown, words));
  llvm::Value *isInexact = builder.CreateZExt(builder.CreateFCmpONE(back, wide), words);
  return builder.CreateBitCast(builder.CreateOr(cut, isInexact), nearest->getType());
}

} // namespace thunder::codegen
