// It is built against NVIDIA's header, so it also checks the runtime's copy of names and numbers.

#include "FakeDriver.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <cstdio>
#include <list>
#include <map>
#include <mutex>
#include <span>

// NOLINTBEGIN(readability-identifier-naming): the header names these
struct CUctx_st {
  int device;
};
struct CUfunc_st {
  std::string name;
  CUmodule module;
  size_t parameters;
  unsigned mostSharedBytes = 48 << 10;
};
struct CUmod_st {
  std::string image;
  CUcontext context;
  bool isLoaded = true;
  std::list<CUfunc_st> functions;
};
// NOLINTEND(readability-identifier-naming)

namespace {

constexpr size_t kParameters = 4;
/// For PTX before version 8.1, and for any PTX before sm_70.
constexpr size_t kMostParameterBytes = 4096;
constexpr int kMostSharedBytes = 99 << 10;

thunder::test::FakeDriver state;
std::mutex mutex;
bool isInitialized = false;
std::array<CUctx_st, 2> primaryContexts{{{0}, {1}}};
std::list<CUmod_st> modules;
thread_local std::vector<CUcontext> contextStack;
thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUcontext currentContext() { return contextStack.empty() ? nullptr : contextStack.back(); }

/// What all entry points do before their own `body`.
template <typename Body>
CUresult enter(const char *name, Body body) {
  std::scoped_lock lock(mutex);
  if (state.isShutDown)
    return CUDA_ERROR_DEINITIALIZED;
  if (!isInitialized)
    return CUDA_ERROR_NOT_INITIALIZED;
  return state.failing == name ? CUDA_ERROR_OUT_OF_MEMORY : body();
}

template <typename Body>
CUresult enterWithContext(const char *name, Body body) {
  return enter(name, [&] { return currentContext() ? body() : CUDA_ERROR_INVALID_CONTEXT; });
}

/// For the calls that a capture in the default mode may forbid.
template <typename Body>
CUresult enterUnsafe(const char *name, Body body) {
  return enterWithContext(name, [&] {
    if (!state.capturing || captureMode == CU_STREAM_CAPTURE_MODE_RELAXED)
      return body();
    state.isCaptureVoid = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  });
}

/// The number of parameters of each kernel that the PTX declares.
std::map<std::string, size_t> declaredKernels(std::string_view ptx) {
  constexpr std::string_view kEntry = ".entry ";
  std::map<std::string, size_t> kernels;
  for (size_t at = ptx.find(kEntry); at != std::string_view::npos; at = ptx.find(kEntry, at)) {
    at += kEntry.size();
    std::string_view header = ptx.substr(at, ptx.find(')', at) - at);
    kernels[std::string(header.substr(0, header.find('(')))] = 1 + std::ranges::count(header, ',');
  }
  return kernels;
}

/// What the driver's compiler has against an image. Null if nothing.
const char *objection(const std::string &image) {
  if (!image.starts_with(thunder::test::kGoodPtx) && image != thunder::test::kGoodCubin &&
      image.find(".address_size 64") == std::string::npos)
    return "line 1; fatal: syntax error";
  for (const auto &[name, parameters] : declaredKernels(image))
    if (parameters * sizeof(int64_t) > kMostParameterBytes)
      return "error: entry function uses too much parameter space";
  return nullptr;
}

void writeErrorLog(std::span<CUjit_option> options, void **values, const char *text) {
  char *log = nullptr;
  size_t bytes = 0;
  for (size_t i = 0; i < options.size(); ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
      log = static_cast<char *>(values[i]);
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      bytes = reinterpret_cast<size_t>(values[i]);
  }
  if (log)
    std::snprintf(log, bytes, "%s", text);
}

} // namespace

thunder::test::FakeDriver &thunder::test::fakeDriver() { return state; }

bool thunder::test::isThreadUntouched() {
  return contextStack.empty() && captureMode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult cuInit(unsigned flags) {
  isInitialized = true;
  return enter(__func__, [&] { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; });
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_INVALID_PTX ? "CUDA_ERROR_INVALID_PTX"
                                            : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult, const char **text) {
  *text = "in words";
  return CUDA_SUCCESS;
}

// A handle differs from its ordinal, so that mixing them up fails.
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return enter(__func__, [&] {
    *device = ~ordinal;
    return size_t(ordinal) < primaryContexts.size() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

/// Both devices are sm_86. The first has two multiprocessors, and the second three.
CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
  return enter(__func__, [&] {
    *pi = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR         ? 8
          : attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR       ? 6
          : attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT           ? 2 + ~dev
          : attrib == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR ? 1536
                                                                         : 0;
    return ~dev < std::ssize(primaryContexts) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return enter(__func__, [&] {
    int ordinal = ~device;
    if (size_t(ordinal) >= primaryContexts.size())
      return CUDA_ERROR_INVALID_DEVICE;
    *context = &primaryContexts[ordinal];
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return enter(__func__, [&] {
    *context = currentContext();
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return enter(__func__, [&] {
    contextStack.push_back(context);
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return enterWithContext(__func__, [&] {
    *context = currentContext();
    contextStack.pop_back();
    return CUDA_SUCCESS;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  return enter(__func__, [&] {
    std::swap(*mode, captureMode);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return enterWithContext(__func__, [&] {
    if (!stream && state.capturing)
      return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = stream && stream == state.capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                  : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned optionCount,
                            CUjit_option *options, void **values) {
  return enterUnsafe(__func__, [&] {
    std::string text = static_cast<const char *>(image);
    if (const char *error = objection(text)) {
      writeErrorLog({options, optionCount}, values, error);
      return text.ends_with("cubin") ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_PTX;
    }
    *module = &modules.emplace_back(CUmod_st{text, currentContext()});
    ++state.loads;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return enterWithContext(__func__, [&] {
    if (!module->isLoaded || module->context != currentContext())
      return CUDA_ERROR_INVALID_HANDLE;
    state.isCaptureVoid |= state.capturing != nullptr;
    module->isLoaded = false;
    ++state.unloads;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return enterUnsafe(__func__, [&] {
    if (!module->isLoaded || module->context != currentContext())
      return CUDA_ERROR_INVALID_HANDLE;
    std::map<std::string, size_t> declared = declaredKernels(module->image);
    size_t parameters = declared.contains(name) ? declared[name] : kParameters;
    *function = &module->functions.emplace_back(CUfunc_st{name, module, parameters});
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  return enterUnsafe(__func__, [&] {
    if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > kMostSharedBytes)
      return CUDA_ERROR_INVALID_VALUE;
    hfunc->mostSharedBytes = value;
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream stream, void **parameters, void **extra) {
  return enterWithContext(__func__, [&] {
    CUmodule module = function->module;
    if (!module->isLoaded || module->context != currentContext())
      return CUDA_ERROR_INVALID_HANDLE;
    if (gridX == 0 || gridX > INT32_MAX || blockX == 0 || blockX > 1024 || gridY != 1 ||
        gridZ != 1 || blockY != 1 || blockZ != 1 || sharedBytes > function->mostSharedBytes ||
        !parameters || extra)
      return CUDA_ERROR_INVALID_VALUE;
    std::vector<int64_t> arguments;
    for (void *parameter : std::span(parameters, function->parameters))
      arguments.push_back(*static_cast<const int64_t *>(parameter));
    state.launches.push_back({function->name, module->image, module->context->device, stream, gridX,
                              blockX, arguments, sharedBytes});
    if (state.onLaunch)
      state.onLaunch(state.launches.back());
    return CUDA_SUCCESS;
  });
}
