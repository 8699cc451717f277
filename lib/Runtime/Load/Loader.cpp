#include "Loader.h"

#include "Runtime/Cuda/CudaModules.h"
#include "Runtime/Interpret/Graph.h"

#include <array>

namespace thunder::runtime {
namespace {

template <typename T>
const T &entry(const flatbuffers::Vector<flatbuffers::Offset<T>> *table, uint32_t index,
               const char *problem) {
  expectIntact(table && index < table->size(), problem);
  return *table->Get(index);
}

std::shared_ptr<const KernelLibrary> loadOnce(std::shared_ptr<const KernelLibrary> &library,
                                              const flatbuffers::Vector<uint8_t> *binary) {
  expectIntact(binary, "it launches a kernel but holds no machine code");
  if (!library)
    library = std::make_shared<KernelLibrary>(std::span(binary->data(), binary->size()));
  return library;
}

} // namespace

void expectIntact(bool holds, const char *problem) {
  TORCH_CHECK(holds, "the Thunder program is damaged: ", problem);
}

c10::ScalarType loadDType(int64_t dtype) {
  using enum c10::ScalarType;
  static constexpr std::array dtypes{Bool,          Byte,
                                     Char,          Short,
                                     Int,           Long,
                                     Half,          BFloat16,
                                     Float,         Double,
                                     ComplexHalf,   ComplexFloat,
                                     ComplexDouble, UInt16,
                                     UInt32,        UInt64,
                                     Float8_e4m3fn, Float8_e4m3fnuz,
                                     Float8_e5m2,   Float8_e5m2fnuz,
                                     Float8_e8m0fnu};
  static_assert(dtypes.size() == size_t(format::DType::MAX) + 1);
  expectIntact(uint64_t(dtype) < dtypes.size(), "a dtype is unknown");
  return dtypes[dtype];
}

Loader::Loader(const format::Program &program, const SizeTable &sizes, SharedParts &shared)
    : program(program), sizeTable(sizes), shared(shared) {}

uint32_t Loader::slot(int64_t index) const {
  expectIntact(uint64_t(index) < program.slot_count(), "a slot is out of range");
  return index;
}

std::vector<uint32_t> Loader::slots(const flatbuffers::Vector<uint32_t> *indices) const {
  std::vector<uint32_t> checked;
  for (uint32_t index : elements(indices))
    checked.push_back(slot(index));
  return checked;
}

uint32_t Loader::evaluateSizes(uint32_t count) {
  expectIntact(count <= sizeTable.nodes.size(), "it needs more sizes than it has");
  evaluatedSizes = std::max(evaluatedSizes, count);
  return count;
}

uint32_t Loader::size(int64_t index) const {
  expectIntact(uint64_t(index) < evaluatedSizes, "a size is used before it is known");
  return index;
}

std::vector<uint32_t> Loader::sizes(const flatbuffers::Vector<uint32_t> *indices) const {
  std::vector<uint32_t> checked;
  for (uint32_t index : elements(indices))
    checked.push_back(size(index));
  return checked;
}

uint32_t Loader::symbol(uint32_t index) const {
  expectIntact(index < sizeTable.nodes.size() && sizeTable.isSymbol(index),
               "it binds a size that is no symbol");
  return index;
}

TensorType Loader::type(uint32_t index) const {
  const format::TensorType &stored = entry(program.types(), index, "a type is out of range");
  TensorType type{c10::scalarTypeToTypeMeta(loadDType(int64_t(stored.dtype()))),
                  c10::Device(stored.device()->str()),
                  c10::SmallVector<uint32_t, 4>(sizes(stored.sizes())),
                  c10::SmallVector<uint32_t, 4>(sizes(stored.strides()))};
  expectIntact(type.sizes.size() == type.strides.size(), "a type lacks a size or a stride");
  return type;
}

Geometry Loader::staticGeometry(const TensorType &type) const {
  auto isConstant = [&](uint32_t node) {
    return sizeTable.nodes[node].op == format::SizeOp::Constant;
  };
  expectIntact(std::ranges::all_of(type.sizes, isConstant) &&
                   std::ranges::all_of(type.strides, isConstant),
               "a constant or a tensor in the arena has a dynamic size");
  return {type, Sizes(sizeTable)};
}

const format::Kernel &Loader::kernel(uint32_t index) const {
  return entry(program.kernels(), index, "a kernel is out of range");
}

std::shared_ptr<const KernelLibrary> Loader::cpuLibrary() {
  return loadOnce(shared.cpuCode, shared.program.cpu_binary());
}

std::shared_ptr<const KernelLibrary> Loader::emulatedLibrary() {
  return loadOnce(shared.emulatedCode, shared.program.emulated_binary());
}

std::shared_ptr<CudaModules> Loader::cudaModules() {
  expectIntact(shared.program.ptx(), "it launches a GPU kernel but holds no PTX");
  const flatbuffers::Vector<uint8_t> *cubin = shared.program.cubin();
  if (!shared.cudaCode)
    shared.cudaCode = std::make_shared<CudaModules>(
        shared.program.ptx()->str(),
        cubin ? std::string(cubin->begin(), cubin->end()) : std::string());
  return shared.cudaCode;
}

std::shared_ptr<Callback> Loader::callback(const CallbackSite &site) const {
  std::shared_ptr<Callback> found = shared.resolver ? shared.resolver(site) : nullptr;
  TORCH_CHECK(found, "the program needs the callback '", site.name, "', which was not supplied");
  return found;
}

std::shared_ptr<const Graph> Loader::subgraph(uint32_t index) {
  expectIntact(index < shared.subgraphs.size(), "a subgraph is called before it is defined");
  deepest = std::max(deepest, shared.subgraphs[index]->depth());
  return shared.subgraphs[index];
}

} // namespace thunder::runtime
