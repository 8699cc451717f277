add_library(ThunderRuntime SHARED
  Program.cpp
  Cpu/Bernoulli.cpp
  Cpu/Debugger.cpp
  Cpu/HostFeatures.cpp
  Cpu/KernelLibrary.cpp
  Cpu/RunPhase.cpp
  Cuda/CudaDriver.cpp
  Cuda/CudaModules.cpp
  Cuda/Draws.cpp
  Decode/Decoder.cpp
  Decode/KeyValueCache.cpp
  Decode/Sampler.cpp
  Emulator/Emulator.cpp
  Emulator/EmulatorBlock.cpp
  Emulator/EmulatorFibers.cpp
  Emulator/EmulatorMemory.cpp
  Emulator/EmulatorOrder.cpp
  Emulator/EmulatorTraffic.cpp
  Interpret/Arguments.cpp
  Interpret/CallSteps.cpp
  Interpret/ConfiguredRun.cpp
  Interpret/Control.cpp
  Interpret/Dataflow.cpp
  Interpret/Fence.cpp
  Interpret/FrozenResults.cpp
  Interpret/Graph.cpp
  Interpret/IncomingValues.cpp
  Interpret/Interrupts.cpp
  Interpret/Kernels.cpp
  Interpret/LaunchStep.cpp
  Interpret/ProfilerRanges.cpp
  Interpret/RandomState.cpp
  Interpret/Scalars.cpp
  Interpret/Sizes.cpp
  Interpret/ValueSteps.cpp
  Load/Loader.cpp
  Load/MachineChecks.cpp
  Memory/BlockCache.cpp
  Memory/Pages.cpp
  Memory/SmallBlocks.cpp
  Memory/Tensors.cpp
  Replay/LibrarySettings.cpp
  Replay/ObservedEffects.cpp
  Replay/Recording.cpp
  Replay/Replayer.cpp
  Saved/Files.cpp
  Saved/Runner.cpp
  Saved/SavedProgram.cpp
  Saved/Signature.cpp
  Saved/StorageTable.cpp)
target_link_libraries(ThunderRuntime PUBLIC Torch::Cpu PRIVATE ThunderFormat ${CMAKE_DL_LIBS})
find_path(XXHASH_INCLUDE_DIR xxhash.h HINTS ${PROJECT_SOURCE_DIR}/include REQUIRED)
target_include_directories(ThunderRuntime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
if(THUNDER_SANITIZE)
  # A fiber never returns from its first frames, whose red zones would stay on the reused stack.
  set_source_files_properties(Emulator/EmulatorBlock.cpp PROPERTIES
    COMPILE_OPTIONS "-mllvm;-asan-stack=0")
endif()
# Tensors point at our allocator, and may outlive whoever opened this library.
target_link_options(ThunderRuntime PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
target_compile_options(ThunderRuntime PRIVATE ${THUNDER_RELATIVE_FILES})
target_include_directories(ThunderRuntime PRIVATE ${PROJECT_SOURCE_DIR}/lib)
