// Reads and writes the file of a saved program.

#include "thunder/Runtime/SavedProgram.h"

#include "FileHeader.h"
#include "Files.h"
#include "Runtime/Load/Loader.h"
#include "Runtime/Memory/Pages.h"
#include "StorageTable.h"

#include "thunder/Runtime/Manifest_generated.h"

#include <array>
#include <cstring>

namespace thunder::runtime {
namespace {

constexpr size_t kCheckedAtOnce = 16 << 20;
/// So few that they are still in the cache for the checksum.
constexpr size_t kReadAtOnce = 256 << 10;

/// All of a file, in memory that its weights keep alive.
using FileImage = std::shared_ptr<char>;

FileHeader readHeader(const InputFile &file) {
  std::array<char, sizeof(FileHeader)> start{};
  std::string_view bytes(start.data(), file.readAt(0, start));
  bool beginsWell = SavedProgram::isSavedProgram(bytes) ||
                    (!bytes.empty() && FileHeader::kMagic.starts_with(bytes));
  TORCH_CHECK(beginsWell, "it is ", bytes.empty() ? "empty" : "not a saved Thunder program");
  FileHeader header{};
  TORCH_CHECK(bytes.size() >= sizeof(header), "it is cut short within its header");
  std::memcpy(&header, bytes.data(), sizeof(header));
  TORCH_CHECK(header.version <= FileHeader::kVersion, "it has format version ", header.version,
              ", which is newer than this Thunder's ", FileHeader::kVersion);
  TORCH_CHECK(header.fileBytes <= file.size(), "it is cut short: it has ", file.size(), " of ",
              header.fileBytes, " bytes");
  expectIntact(header.fileBytes == file.size(), "it is longer than its header says");
  expectIntact(header.version != 0 && header.manifestBytes < FLATBUFFERS_MAX_BUFFER_SIZE &&
                   header.weightsOffset() <= file.size(),
               "its header is malformed");
  return header;
}

const format::Manifest &readManifest(std::string_view bytes, uint64_t checksum) {
  expectIntact(Checksum().add(bytes).value() == checksum, "its checksum does not match");
  const auto *data = reinterpret_cast<const uint8_t *>(bytes.data());
  flatbuffers::Verifier verifier(data, bytes.size());
  expectIntact(format::VerifyManifestBuffer(verifier), "its manifest is malformed");
  return *format::GetManifest(data);
}

void checkWeights(const Checksum &checksum, const FileHeader &header) {
  expectIntact(checksum.value() == header.weightsChecksum,
               "the checksum of its weights does not match");
}

FileImage mapImage(const InputFile &input, const FileHeader &header, bool checksWeights) {
  auto file = std::make_shared<MappedFile>(input);
  if (checksWeights) {
    Checksum checksum;
    for (size_t done = sizeof(header) + header.manifestBytes; done < header.fileBytes;) {
      std::string_view part = file->bytes().substr(done, kCheckedAtOnce);
      checksum.add(part);
      file->evictBefore(done += part.size());
    }
    checkWeights(checksum, header);
  }
  return {file, file->data()};
}

FileImage readImage(const InputFile &file, const FileHeader &header, bool checksWeights) {
  size_t size = header.fileBytes;
  FileImage image(static_cast<char *>(allocatePages(size)),
                  [size](char *start) { freePages(start, size); });
  size_t done = 0;
  auto readMore = [&](size_t count) {
    std::span<char> part(image.get() + done, count);
    TORCH_CHECK(file.readAt(done, part) == count, "it was cut short while it was read");
    done += count;
    return std::string_view(part.data(), count);
  };
  readMore(sizeof(header) + header.manifestBytes);
  Checksum checksum;
  while (done < size) {
    std::string_view part = readMore(std::min(kReadAtOnce, size - done));
    if (checksWeights)
      checksum.add(part);
  }
  if (checksWeights)
    checkWeights(checksum, header);
  else
    TORCH_CHECK(!file.hasChanged(), "it changed while it was read");
  return image;
}

c10::Storage mapStorage(const FileImage &image, const FileHeader &header,
                        const format::Storage &stored) {
  uint64_t room = header.fileBytes - header.weightsOffset();
  expectIntact(stored.offset() <= room && stored.size() <= room - stored.offset() &&
                   stored.offset() % kStorageAlignment == 0,
               "a weight lies outside the file");
  c10::DataPtr memory(
      image.get() + header.weightsOffset() + stored.offset(), new FileImage(image),
      [](void *owner) { delete static_cast<FileImage *>(owner); }, c10::kCPU);
  return {c10::Storage::use_byte_size_t(), stored.size(), std::move(memory)};
}

SavedProgram openSavedProgram(const std::filesystem::path &path, decltype(readImage) *imageOf,
                              bool checksWeights) try {
  c10::InferenceMode ordinaryTensors(false);
  InputFile file(path);
  FileHeader header = readHeader(file);
  FileImage image = imageOf(file, header, checksWeights);
  const format::Manifest &manifest =
      readManifest({image.get() + sizeof(header), header.manifestBytes}, header.manifestChecksum);

  std::vector<c10::Storage> storages;
  for (const format::Storage *storage : elements(manifest.storages()))
    storages.push_back(mapStorage(image, header, *storage));
  for (const format::SpreadStorage *storage : elements(manifest.spread_storages()))
    storages.push_back(spreadOut(*storage, storages));
  auto read = [&](const auto &stored) {
    SavedProgram::Variant variant{
        {reinterpret_cast<const char *>(stored.program()->data()), stored.program()->size()}};
    for (const format::Weight *weight : elements(stored.weights()))
      variant.weights[weight->parameter()] = mapWeight(*weight, storages);
    return variant;
  };
  auto [program, weights] = read(manifest);
  SavedProgram saved{std::move(program), std::move(weights),
                     flatbuffers::GetString(manifest.metadata())};
  for (const format::Variant *variant : elements(manifest.variants()))
    saved.variants.push_back(read(*variant));
  saved.readsGaps = elements(manifest.spread_storages()).empty();
  if (const format::Decoding *stored = manifest.decoding()) {
    Decoding decoding{stored->context_length(), stored->vocabulary_size()};
    std::ranges::copy(elements(stored->stop_tokens()), std::back_inserter(decoding.stopTokens));
    saved.decoding = std::move(decoding);
  }
  return saved;
} catch (const c10::Error &error) {
  TORCH_CHECK(false, "cannot load ", path.string(), ": ", error.msg());
}

} // namespace

bool SavedProgram::isSavedProgram(std::string_view start) {
  return start.starts_with(FileHeader::kMagic);
}

SavedProgram SavedProgram::load(const std::filesystem::path &path, bool checksWeights) {
  return openSavedProgram(path, readImage, checksWeights);
}

SavedProgram SavedProgram::map(const std::filesystem::path &path, bool checksWeights) {
  return openSavedProgram(path, mapImage, checksWeights);
}

void SavedProgram::save(const std::filesystem::path &path) const {
  format::ManifestT manifest;
  manifest.program.assign(program.begin(), program.end());
  manifest.metadata = metadata;
  StorageTable table(*this, manifest);
  manifest.weights = table.describe(weights);
  for (const Variant &variant : variants) {
    format::VariantT &added = *manifest.variants.emplace_back(std::make_unique<format::VariantT>());
    added.program.assign(variant.program.begin(), variant.program.end());
    added.weights = table.describe(variant.weights);
  }
  if (decoding) {
    manifest.decoding = std::make_unique<format::DecodingT>();
    manifest.decoding->context_length = decoding->contextLength;
    manifest.decoding->vocabulary_size = decoding->vocabularySize;
    manifest.decoding->stop_tokens = decoding->stopTokens;
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(format::Manifest::Pack(builder, &manifest));
  std::string_view packed(reinterpret_cast<char *>(builder.GetBufferPointer()), builder.GetSize());

  FileHeader header{.version = manifest.spread_storages.empty() ? FileHeader::kFirstVersion
                                                                : FileHeader::kVersion,
                    .fileBytes = sizeof(FileHeader) + packed.size(),
                    .manifestBytes = packed.size(),
                    .manifestChecksum = Checksum().add(packed).value()};
  FileHeader::kMagic.copy(header.magic, sizeof(header.magic));
  AtomicFile file(path);
  file.writeAt(sizeof(header), packed);
  Checksum checksum;
  auto append = [&](std::string_view bytes) {
    file.writeAt(header.fileBytes, bytes);
    checksum.add(bytes);
    header.fileBytes += bytes.size();
  };
  auto padTo = [&](uint64_t offset) {
    append(std::string(header.weightsOffset() + offset - header.fileBytes, '\0'));
  };
  padTo(0);
  for (size_t i = 0; i < table.storages.size(); ++i) {
    padTo(manifest.storages[i].offset());
    at::Tensor bytes = bytesOf(table.storages[i]).cpu();
    append({static_cast<const char *>(bytes.const_data_ptr()), bytes.nbytes()});
  }
  header.weightsChecksum = checksum.value();
  file.writeAt(0, {reinterpret_cast<const char *>(&header), sizeof(header)});
  file.commit();
}

} // namespace thunder::runtime
