// Files as saved programs and `thunder-run` use them. Errors are
// `std::filesystem::filesystem_error`.

#pragma once

#include "thunder/Runtime/Memory.h"

#include <filesystem>
#include <span>
#include <string_view>
#include <sys/stat.h>

namespace thunder::runtime {

/// A regular file that is open for reading.
class THUNDER_RUNTIME_API InputFile {
public:
  explicit InputFile(const std::filesystem::path &path);
  InputFile(const InputFile &) = delete;
  InputFile &operator=(const InputFile &) = delete;
  ~InputFile();

  size_t size() const { return opened.st_size; }
  /// Gives the number of bytes, which is less than asked for only at the file's end.
  size_t readAt(size_t offset, std::span<char> bytes) const;
  /// Whether it has been written to since it was opened.
  bool hasChanged() const;

private:
  friend class MappedFile;

  std::filesystem::path path;
  int descriptor;
  struct stat opened{};
};

/// A whole regular file in memory, whose pages are read on demand and copied when written. Touching
/// them after the file has shrunk ends the process.
class THUNDER_RUNTIME_API MappedFile {
public:
  explicit MappedFile(const std::filesystem::path &path);
  explicit MappedFile(const InputFile &file);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {start, size}; }
  char *data() const { return start; }
  /// Gives up the memory of the pages before `end`, and with it what was written to them.
  void evictBefore(size_t end) const;

private:
  char *start = nullptr;
  size_t size = 0;
};

/// Replaces its path only at `commit`, and has no name until then. On its way, and throughout on a
/// file system without unnamed files, it has a temporary name that it keeps locked. If the process
/// is killed then, the next writer of the path removes it.
class THUNDER_RUNTIME_API AtomicFile {
public:
  explicit AtomicFile(const std::filesystem::path &path);
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  ~AtomicFile();

  void writeAt(size_t offset, std::string_view bytes);
  void commit();

private:
  void createNamed(mode_t mode);
  void removeAbandoned() const;

  std::filesystem::path path;
  std::filesystem::path temporary;
  int descriptor = -1;
  bool hasTemporaryName = false;
};

} // namespace thunder::runtime
