#include "Microkernels.h"

#include "thunder/Codegen/ElementMath.h"

namespace thunder::cpu {

using namespace codegen;

namespace {

constexpr unsigned kWordBits = 32;

bool isByte(DType dtype) { return dtype == DType::I8 || dtype == DType::U8; }
Val asIntegers(Val words, unsigned bits) {
  return regroup(words, words.ir->builder.getIntegerType(bits));
}
Val asWords(Val any) { return regroup(any, any.ir->builder.getF32Type()); }

/// A term, in as many bits as it has of a word.
Val widenTerm(Val element, DType dtype, unsigned terms) {
  if (!isByte(dtype))
    return terms == 1 ? convertElement(element, dtype, DType::F32) : element;
  return terms == 4 ? element
                    : convertElement(element, dtype, terms == 2 ? DType::I16 : DType::I32);
}

// `expandMissingInstructions` spells each of these out for processors that lack it.

Val addPairsOfBf16(Val a, Val b, Val sums) {
  Ir &ir = *sums.ir;
  Type half = ir.builder.getBF16Type();
  return ir.callIntrinsic("llvm.x86.avx512bf16.dpbf16ps." +
                              std::to_string(sums.lanes() * kWordBits),
                          sums.value.getType(), {sums, regroup(a, half), regroup(b, half)});
}

Val addPairsOfShorts(Val a, Val b, Val sums) {
  StringRef name = sums.lanes() == 16  ? "llvm.x86.avx512.pmaddw.d.512"
                   : sums.lanes() == 8 ? "llvm.x86.avx2.pmadd.wd"
                                       : "llvm.x86.sse2.pmadd.wd";
  sums = bitsOf(sums);
  return asWords(sums + sums.ir->callIntrinsic(name, sums.value.getType(),
                                               {asIntegers(a, 16), asIntegers(b, 16)}));
}

Val addQuads(Val unsignedBytes, Val signedBytes, Val sums) {
  sums = bitsOf(sums);
  return asWords(sums.ir->callIntrinsic(
      "llvm.x86.avx512.vpdpbusd." + std::to_string(sums.lanes() * kWordBits), sums.value.getType(),
      {sums, asIntegers(unsignedBytes, 8), asIntegers(signedBytes, 8)}));
}

} // namespace

unsigned fastestTerms(const Processor &processor, DType factors) {
  if (isByte(factors))
    return processor.has("avx512vnni") || processor.has("avxvnni") ? 4
           : processor.has("avx2")                                 ? 2
                                                                   : 1;
  // The instruction doubles the rate of AMD's processors, and halves that of some of Intel's.
  bool hasPairs = processor.has("avx512bf16") && processor.name().starts_with("znver");
  return factors == DType::BF16 && hasPairs ? 2 : 1;
}

bool Microkernel::exists() const {
  if (isByte(tall))
    return terms == 4 ? tall == DType::I8 || wide == DType::I8 : terms == 1 || terms == 2;
  return terms == 1 || (terms == 2 && tall == DType::BF16);
}

Val Microkernel::accumulate(Val tallWords, Val wideWords, Val sums) const {
  if (terms == 1)
    return isByte(tall) ? asWords(bitsOf(tallWords) * bitsOf(wideWords) + bitsOf(sums))
                        : fma(tallWords, wideWords, sums);
  unsigned count = std::min({lanes, sums.lanes(), 16U});
  Vals parts;
  for (unsigned first = 0; first < sums.lanes(); first += count) {
    Val a = tallWords.lanes() == 1 ? splat(tallWords, count) : someLanes(tallWords, first, count);
    Val b = someLanes(wideWords, first, count);
    Val own = someLanes(sums, first, count);
    // The instruction wants one unsigned factor, which this makes by adding 128.
    if (overshoots())
      a = asWords(bitsOf(a) ^ int32_t(0x80808080));
    parts.push_back(!isByte(tall)       ? addPairsOfBf16(b, a, own)
                    : terms == 2        ? addPairsOfShorts(a, b, own)
                    : wide == DType::U8 ? addQuads(b, a, own)
                                        : addQuads(a, b, own));
  }
  return concatenate(parts);
}

Val Microkernel::combine(Arith op, Val a, Val b) const {
  return isByte(tall) ? asWords(arith(op, bitsOf(a), bitsOf(b))) : arith(op, a, b);
}

Val joinTerms(Val elements, DType dtype, unsigned terms) {
  return asWords(widenTerm(elements, dtype, terms));
}

Val interleaveTerms(ArrayRef<Val> terms, DType dtype) {
  if (terms.size() == 1)
    return joinTerms(terms[0], dtype, 1);
  Val words;
  for (auto [number, term] : llvm::enumerate(terms)) {
    Val placed = zeroExtend(widenTerm(term, dtype, terms.size()), term.ir->builder.getI32Type())
                 << number * kWordBits / terms.size();
    words = words ? words | placed : placed;
  }
  return asWords(words);
}

Val sumEach(ArrayRef<Val> vectors, const Microkernel &microkernel) {
  auto add = [&](Val a, Val b) { return microkernel.combine(Arith::Add, a, b); };
  auto folded = llvm::map_to_vector(vectors, [&](Val v) {
    for (int64_t half = v.lanes() / 2; half >= 4; half /= 2)
      v = add(someLanes(v, 0, half), someLanes(v, half, half));
    return v;
  });
  auto pairs = [&](Val a, Val b) {
    return add(pickLanes(a, b, {0, 4, 1, 5}), pickLanes(a, b, {2, 6, 3, 7}));
  };
  Val low = pairs(folded[0], folded[1]);
  Val high = pairs(folded[2], folded[3]);
  return add(pickLanes(low, high, {0, 1, 4, 5}), pickLanes(low, high, {2, 3, 6, 7}));
}

Val someLanes(Val vector, int64_t first, int64_t count) {
  return count == vector.lanes()
             ? vector
             : pickLanes(vector, vector, llvm::to_vector(llvm::seq(first, first + count)));
}

Val concatenate(Vals parts) {
  while (parts.size() > 1) {
    auto lanes = llvm::to_vector(llvm::seq<int64_t>(int64_t(parts[0].lanes()) * 2));
    for (size_t i = 0; i < parts.size() / 2; ++i)
      parts[i] = pickLanes(parts[2 * i], parts[2 * i + 1], lanes);
    parts.truncate(parts.size() / 2);
  }
  return parts[0];
}

} // namespace thunder::cpu
