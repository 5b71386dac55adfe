#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/core/dtype.h"
#include "pipeline/io/attributes.h"

/// A thin layer over HDF5's C API. Hold a `Lock` around every call, here or to the library.
namespace halfturn::hdf5 {

using Id = std::int64_t;  ///< `hid_t`.

/// The process's one lock on HDF5, which many builds need. It is recursive. Taking it also stops
/// the library from printing errors, and from running the exit handler that crashes after a failed
/// write.
class Lock {
 public:
  Lock();

 private:
  std::unique_lock<std::recursive_mutex> lock_;
};

/// Throws `kIo` with "cannot `action`: " and the library's reason where `status` is negative.
std::int64_t check(std::int64_t status, std::string_view action);

/// Owns a file, group, dataset, attribute, dataspace, datatype or property list.
class Handle {
 public:
  Handle() = default;
  /// Takes the result of a call that opens or creates something, and `check`s it.
  Handle(Id id, std::string_view action) : id_(check(id, action)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Handle& operator=(Handle&& other) noexcept;
  /// Takes the lock itself, and ignores failure.
  ~Handle();

  Id id() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

  /// Throws where closing fails, as for a file on a full disk. Either way the handle is then empty.
  void close(std::string_view action);

 private:
  Id id_ = -1;
};

/// An access property list. Some cluster file systems refuse locks, and a lock keeps readers from a
/// file that is growing.
Handle access_without_locks();

/// Opens a file to read, even one whose writer is still running or was killed. Throws `kNotFound`
/// or `kIo`, saying why.
Handle open_file(std::string const& path);

/// The datatype of `dtype` in the host's byte order. float16 is the one that h5py knows.
Handle datatype(DType dtype);

/// UTF-8 of variable length, which h5py reads as `str`. Each value is a `char const*`.
Handle text_type();

/// No dimensions make a scalar.
Handle dataspace(std::vector<std::uint64_t> const& shape);

/// Creates missing parents too.
Handle create_group(Id parent, std::string const& path);

/// Text is stored as `text_type`.
void write_attribute(Id object, std::string const& name, AttributeValue const& value);
void write_attribute(Id object, std::string const& name, Id type,
                     std::vector<std::uint64_t> const& shape, void const* values,
                     std::string_view action);

/// Creates missing parents too.
Handle write_dataset(Id parent, std::string const& path, Id type,
                     std::vector<std::uint64_t> const& shape, void const* values,
                     std::string_view action);

/// A scalar dataset, such as NeXus uses for metadata.
void write_scalar(Id parent, std::string const& path, AttributeValue const& value);

/// A part of a dataset, whose values lie one after another in memory.
struct Hyperslab {
  std::vector<std::uint64_t> first;
  std::vector<std::uint64_t> shape;
};

void read_block(Id dataset, Id type, Hyperslab const& block, void* values, std::string_view action);
void write_block(Id dataset, Id type, Hyperslab const& block, void const* values,
                 std::string_view action);

inline constexpr std::uint64_t kListChunk = 1024;

/// An empty dataset that grows along its first dimension. `access` is a property list, or 0.
Handle create_growing(Id parent, std::string const& path, Id type,
                      std::vector<std::uint64_t> const& chunk, std::string_view action,
                      Id access = 0);
/// Adds `count` values to the end of such a dataset of one dimension.
void extend_list(Id list, Id type, std::size_t count, void const* values, std::string_view action);

// What follows reads files as others write them. Each gives nothing, and never throws, for what is
// absent, behind a dangling link, or of a kind that does not fit.

Handle try_open_file(std::string const& path);
Handle try_open_dataset(Id parent, std::string const& path);
Handle try_open_group(Id parent, std::string const& path);
Handle try_open_attribute(Id object, std::string const& name);

/// The names of a group's links, and of an object's attributes, in alphabetical order.
std::vector<std::string> members(Id group);
std::vector<std::string> attribute_names(Id object);

/// Where an object lies in its file, for messages.
std::string path_of(Id object);

std::vector<std::uint64_t> shape_of(Id dataset);

/// Of variable or fixed length, in an array of one, or as zero-padded bytes. Trimmed.
std::optional<std::string> read_text(Id dataset_or_attribute);
std::optional<std::string> text_at(Id parent, std::string const& path);
std::optional<std::string> text_attribute(Id object, std::string const& name);

/// Strings of one fixed length, or the rows of an array of zero-padded bytes.
std::vector<std::string> read_texts(Id dataset);

/// Every element of any numeric type, or one number that was stored as text.
std::vector<double> read_numbers(Id dataset_or_attribute);
std::vector<double> numbers_at(Id parent, std::string const& path);

}  // namespace halfturn::hdf5
