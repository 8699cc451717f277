#pragma once

#include "Runtime/Cpu/KernelLibrary.h"
#include "Runtime/Memory/Tensors.h"

#include "thunder/Runtime/Program.h"

#include <ranges>

namespace thunder::runtime {

class CudaModules;
class Graph;

/// Throws the error for a damaged program unless `holds`.
void expectIntact(bool holds, const char *problem);

/// Checks the structure and the version of aligned bytes.
const format::Program &verifyProgram(std::string_view bytes);

/// The elements of a FlatBuffers vector, which is absent when it is empty.
template <typename T>
auto elements(const flatbuffers::Vector<T> *vector) {
  // The verifier looks only at the alignment of the length.
  expectIntact(!vector || vector->size() == 0 ||
                   uintptr_t(vector->Data()) % alignof(std::remove_pointer_t<T>) == 0,
               "a vector is misaligned");
  return std::views::iota(0U, vector ? vector->size() : 0U) |
         std::views::transform([vector](uint32_t index) { return vector->Get(index); });
}

c10::ScalarType loadDType(int64_t dtype);

/// What a program's graph and its subgraphs have in common, as far as it has been loaded.
struct SharedParts {
  const format::Program &program;
  const CallbackResolver &resolver;
  std::shared_ptr<const KernelLibrary> cpuCode = nullptr;
  std::shared_ptr<const KernelLibrary> emulatedCode = nullptr;
  std::shared_ptr<CudaModules> cudaCode = nullptr;
  std::vector<std::shared_ptr<const Graph>> subgraphs = {};
};

/// What steps share while a graph loads. Each index in the program passes through here once, so
/// that running needs no checks.
class Loader {
public:
  Loader(const format::Program &program, const SizeTable &sizes, SharedParts &shared);

  uint32_t slot(int64_t index) const;
  std::vector<uint32_t> slots(const flatbuffers::Vector<uint32_t> *indices) const;
  /// Lets `size` and `type` use the first `count` size nodes from here on.
  uint32_t evaluateSizes(uint32_t count);
  uint32_t size(int64_t index) const;
  std::vector<uint32_t> sizes(const flatbuffers::Vector<uint32_t> *indices) const;
  uint32_t symbol(uint32_t index) const;
  TensorType type(uint32_t index) const;
  /// For a type of constant sizes and strides.
  Geometry staticGeometry(const TensorType &type) const;
  int64_t arenaBytes() const { return program.arena_bytes(); }
  const format::Kernel &kernel(uint32_t index) const;

  std::shared_ptr<const KernelLibrary> cpuLibrary();
  std::shared_ptr<const KernelLibrary> emulatedLibrary();
  std::shared_ptr<CudaModules> cudaModules();
  std::shared_ptr<Callback> callback(const CallbackSite &site) const;
  std::shared_ptr<const Graph> subgraph(uint32_t index);
  /// The greatest depth among the subgraphs that were asked for.
  unsigned deepestSubgraph() const { return deepest; }

private:
  const format::Program &program;
  const SizeTable &sizeTable;
  SharedParts &shared;
  unsigned deepest = 0;
  uint32_t evaluatedSizes = 0;
};

} // namespace thunder::runtime
