#include "MachineCode.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

namespace thunder::cpu {
namespace {

// The loops are already vectorized and unrolled, so a few clean-ups are all that pays.
constexpr llvm::StringLiteral kOptimizations =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),simplifycfg)";

llvm::Expected<std::unique_ptr<llvm::TargetMachine>> hostMachine() {
  static const std::string features = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    std::vector<std::string> flags;
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      flags.push_back((feature.second ? "+" : "-") + feature.first().str());
    return llvm::join(flags, ",");
  }();
  static const std::string processor = llvm::sys::getHostCPUName().str();
  llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string problem;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    return llvm::createStringError(problem);
  llvm::TargetOptions options;
  // Eager rounds after a multiplication.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, processor, features, options, llvm::Reloc::PIC_));
}

llvm::Error optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, kOptimizations))
    return error;
  passes.run(module, modules);
  return llvm::Error::success();
}

/// lld reads and writes only files.
llvm::Expected<std::string> linkIn(const std::string &folder, llvm::ArrayRef<std::string> objects) {
  std::string output = folder + "/kernels.so";
  std::vector<std::string> words = {"ld.lld", "-shared", "--threads=1", "-znow", "-o", output};
  for (const std::string &object : objects) {
    words.push_back(folder + "/" + std::to_string(words.size()) + ".o");
    if (llvm::Error error = llvm::writeToOutput(words.back(), [&](llvm::raw_ostream &file) {
          file << object;
          return llvm::Error::success();
        }))
      return error;
  }

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex lldHasGlobalState;
  std::scoped_lock lock(lldHasGlobalState);
  auto arguments = llvm::map_to_vector(words, [](const std::string &word) { return word.c_str(); });
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return llvm::createStringError(messages);
  auto binary = llvm::MemoryBuffer::getFile(output);
  if (!binary)
    return llvm::createFileError(output, binary.getError());
  return (*binary)->getBuffer().str();
}

} // namespace

llvm::Expected<std::string> compileObject(llvm::Module &module) {
  auto machine = hostMachine();
  if (!machine)
    return machine.takeError();
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());
  for (llvm::Function &function : module)
    function.setDoesNotThrow();
  if (llvm::Error error = optimize(module, **machine))
    return error;

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if ((*machine)->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile))
    return llvm::createStringError("LLVM cannot write object files for this processor");
  passes.run(module);
  return std::string(object);
}

llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects) {
  llvm::SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("thunder", folder))
    return llvm::createStringError("no temporary folder (set TMPDIR): " + error.message());
  llvm::Expected<std::string> binary = linkIn(std::string(folder), objects);
  std::ignore = llvm::sys::fs::remove_directories(folder);
  return binary;
}

} // namespace thunder::cpu
