#include "pipeline/io/hdf5/hdf5.h"

#include <hdf5.h>

#include <algorithm>
#include <filesystem>
#include <type_traits>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/file.h"

namespace halfturn::hdf5 {
namespace {

static_assert(std::is_same_v<Id, hid_t>);

/// Metadata larger than this is junk.
constexpr hssize_t kMaxNumbers = hssize_t{1} << 26;
constexpr std::size_t kMaxTextBytes = std::size_t{1} << 20;

std::recursive_mutex& library_mutex() {
  static auto* const mutex = [] {  // Never destroyed: handles may be closed during exit.
    H5dont_atexit();
    return new std::recursive_mutex;
  }();
  return *mutex;
}

/// The innermost entry of the error stack, which is the cause.
std::string last_error() {
  std::string reason;
  auto const keep_first = [](unsigned depth, H5E_error2_t const* entry, void* text) -> herr_t {
    if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(text) = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
  // A failed system call is described over several lines, with the reason in quotes.
  constexpr std::string_view kSystemReason = "error message = '";
  if (std::size_t const at = reason.find(kSystemReason); at != std::string::npos) {
    reason.erase(0, at + kSystemReason.size());
    reason = reason.substr(0, reason.find('\''));
  }
  return reason.empty() ? "HDF5 gives no reason" : reason;
}

Handle handle_or_empty(Id id) { return id < 0 ? Handle() : Handle(id, "open"); }

Handle creating_parents() {
  Handle links(H5Pcreate(H5P_LINK_CREATE), "make a property list");
  check(H5Pset_create_intermediate_group(links.id(), 1), "set a property");
  return links;
}

/// Calls `write(type, data)` with a value as `H5Awrite` and `H5Dwrite` take it.
template <class Write>
void with_scalar(AttributeValue const& value, Write const& write) {
  if (auto const* number = std::get_if<double>(&value)) {
    write(H5T_NATIVE_DOUBLE, number);
  } else if (auto const* integer = std::get_if<std::int64_t>(&value)) {
    write(H5T_NATIVE_INT64, integer);
  } else {
    char const* const text = std::get<std::string>(value).c_str();
    write(text_type().id(), static_cast<void const*>(&text));
  }
}

Handle selection(Id dataset, Hyperslab const& block, std::string_view action) {
  std::vector<hsize_t> const first(block.first.begin(), block.first.end());
  std::vector<hsize_t> const shape(block.shape.begin(), block.shape.end());
  Handle space(H5Dget_space(dataset), action);
  check(
      H5Sselect_hyperslab(space.id(), H5S_SELECT_SET, first.data(), nullptr, shape.data(), nullptr),
      action);
  return space;
}

/// As the library calls it for each link or attribute.
template <class Info>
herr_t add_name(hid_t /*object*/, char const* name, Info const* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

/// A dataset or an attribute, which the C API treats apart.
class Values {
 public:
  explicit Values(Id id) : id_(id), attribute_(id >= 0 && H5Iget_type(id) == H5I_ATTR) {
    if (id < 0) return;
    type_ = handle_or_empty(attribute_ ? H5Aget_type(id) : H5Dget_type(id));
    Handle const space = handle_or_empty(attribute_ ? H5Aget_space(id) : H5Dget_space(id));
    if (type_ && space) count_ = H5Sget_simple_extent_npoints(space.id());
  }

  Id type() const { return type_.id(); }
  H5T_class_t kind() const { return count_ > 0 ? H5Tget_class(type()) : H5T_NO_CLASS; }
  hssize_t count() const { return count_; }

  bool read(Id memory_type, void* to) const {
    return (attribute_ ? H5Aread(id_, memory_type, to)
                       : H5Dread(id_, memory_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to)) >= 0;
  }

 private:
  Id id_;
  bool attribute_;
  Handle type_;
  hssize_t count_ = 0;
};

std::string trimmed(char const* characters) {
  return std::string(trim(characters == nullptr ? "" : characters, " \t\r\n"));
}

}  // namespace

Lock::Lock() : lock_(library_mutex()) {
  thread_local bool silenced = false;  // Thread-safe builds keep this setting for each thread.
  if (!std::exchange(silenced, true)) H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

std::int64_t check(std::int64_t status, std::string_view action) {
  if (status < 0) fail(ErrorCode::kIo, "cannot {}: {}", action, last_error());
  return status;
}

Handle& Handle::operator=(Handle&& other) noexcept {
  Handle replaced(std::move(other));
  std::swap(id_, replaced.id_);
  return *this;
}

Handle::~Handle() {
  if (id_ < 0) return;
  Lock const lock;
  H5Idec_ref(id_);
}

void Handle::close(std::string_view action) {
  if (id_ < 0) return;
  Lock const lock;
  check(H5Idec_ref(std::exchange(id_, -1)), action);
}

Handle access_without_locks() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS), "make a property list");
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  H5Pset_file_locking(access.id(), false, true);
#endif
  return access;
}

Handle open_file(std::string const& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    fail(ErrorCode::kIo, "cannot open {}: it is a folder, not an HDF5 file", path);
  }
  File::open(path);  // Gives the clearer message for a missing or forbidden file.
  Handle const access = access_without_locks();
  Id id = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.id());
  if (id < 0) {
    std::string reason = last_error();
    if (reason.find("signature not found") != std::string::npos) reason = "it is not an HDF5 file";
    if (reason.find("already open for write") != std::string::npos) {
      id = H5Fopen(path.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access.id());
    }
    if (id < 0) fail(ErrorCode::kIo, "cannot open {}: {}", path, reason);
  }
  return {id, "open"};
}

Handle datatype(DType dtype) {
  Id base = H5T_NATIVE_FLOAT;
  if (dtype == DType::kUint8) base = H5T_NATIVE_UINT8;
  if (dtype == DType::kUint16) base = H5T_NATIVE_UINT16;
  if (dtype == DType::kUint32) base = H5T_NATIVE_UINT32;
  Handle type(H5Tcopy(base), "copy a datatype");
  if (dtype == DType::kFloat16) {
    check(H5Tset_fields(type.id(), 15, 10, 5, 0, 10), "define float16");
    check(H5Tset_size(type.id(), 2), "define float16");
    check(H5Tset_ebias(type.id(), 15), "define float16");
  }
  return type;
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1), "copy a datatype");
  check(H5Tset_size(type.id(), H5T_VARIABLE), "make a string type");
  check(H5Tset_cset(type.id(), H5T_CSET_UTF8), "make a string type");
  return type;
}

Handle dataspace(std::vector<std::uint64_t> const& shape) {
  std::vector<hsize_t> const sizes(shape.begin(), shape.end());
  return {shape.empty() ? H5Screate(H5S_SCALAR)
                        : H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr),
          "make a dataspace"};
}

Handle create_group(Id parent, std::string const& path) {
  Handle const links = creating_parents();
  return {H5Gcreate2(parent, path.c_str(), links.id(), H5P_DEFAULT, H5P_DEFAULT),
          "create the group " + path};
}

void write_attribute(Id object, std::string const& name, AttributeValue const& value) {
  with_scalar(value, [&](Id type, void const* data) {
    write_attribute(object, name, type, {}, data, "write the attribute " + name);
  });
}

void write_attribute(Id object, std::string const& name, Id type,
                     std::vector<std::uint64_t> const& shape, void const* values,
                     std::string_view action) {
  Handle const attribute(
      H5Acreate2(object, name.c_str(), type, dataspace(shape).id(), H5P_DEFAULT, H5P_DEFAULT),
      action);
  check(H5Awrite(attribute.id(), type, values), action);
}

Handle write_dataset(Id parent, std::string const& path, Id type,
                     std::vector<std::uint64_t> const& shape, void const* values,
                     std::string_view action) {
  Handle dataset(H5Dcreate2(parent, path.c_str(), type, dataspace(shape).id(),
                            creating_parents().id(), H5P_DEFAULT, H5P_DEFAULT),
                 action);
  check(H5Dwrite(dataset.id(), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), action);
  return dataset;
}

void write_scalar(Id parent, std::string const& path, AttributeValue const& value) {
  with_scalar(value, [&](Id type, void const* data) {
    write_dataset(parent, path, type, {}, data, "write " + path);
  });
}

void read_block(Id dataset, Id type, Hyperslab const& block, void* values,
                std::string_view action) {
  Handle const part = selection(dataset, block, action);
  check(H5Dread(dataset, type, dataspace(block.shape).id(), part.id(), H5P_DEFAULT, values),
        action);
}

void write_block(Id dataset, Id type, Hyperslab const& block, void const* values,
                 std::string_view action) {
  Handle const part = selection(dataset, block, action);
  check(H5Dwrite(dataset, type, dataspace(block.shape).id(), part.id(), H5P_DEFAULT, values),
        action);
}

Handle create_growing(Id parent, std::string const& path, Id type,
                      std::vector<std::uint64_t> const& chunk, std::string_view action, Id access) {
  auto const rank = static_cast<int>(chunk.size());
  std::vector<hsize_t> shape(chunk.begin(), chunk.end());
  Handle const creation(H5Pcreate(H5P_DATASET_CREATE), action);
  check(H5Pset_chunk(creation.id(), rank, shape.data()), action);
  std::vector<hsize_t> most = shape;
  shape[0] = 0;
  most[0] = H5S_UNLIMITED;
  Handle const space(H5Screate_simple(rank, shape.data(), most.data()), action);
  return {H5Dcreate2(parent, path.c_str(), type, space.id(), H5P_DEFAULT, creation.id(), access),
          action};
}

void extend_list(Id list, Id type, std::size_t count, void const* values, std::string_view action) {
  if (count == 0) return;
  std::uint64_t const first = shape_of(list).at(0);
  hsize_t const end = first + count;
  check(H5Dset_extent(list, &end), action);
  write_block(list, type, {{first}, {count}}, values, action);
}

Handle try_open_file(std::string const& path) {
  try {
    return open_file(path);
  } catch (Error const&) {
    return {};
  }
}

Handle try_open_dataset(Id parent, std::string const& path) {
  return handle_or_empty(H5Dopen2(parent, path.c_str(), H5P_DEFAULT));
}

Handle try_open_group(Id parent, std::string const& path) {
  return handle_or_empty(H5Gopen2(parent, path.c_str(), H5P_DEFAULT));
}

Handle try_open_attribute(Id object, std::string const& name) {
  return handle_or_empty(H5Aopen(object, name.c_str(), H5P_DEFAULT));
}

std::vector<std::string> members(Id group) {
  std::vector<std::string> names;
  H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, &names);
  return names;
}

std::vector<std::string> attribute_names(Id object) {
  std::vector<std::string> names;
  H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, &names);
  return names;
}

std::string path_of(Id object) {
  std::string path(std::max<ssize_t>(H5Iget_name(object, nullptr, 0), 0), '\0');
  H5Iget_name(object, path.data(), path.size() + 1);
  return path;
}

std::vector<std::uint64_t> shape_of(Id dataset) {
  Handle const space = handle_or_empty(H5Dget_space(dataset));
  std::vector<hsize_t> sizes(space ? std::max(H5Sget_simple_extent_ndims(space.id()), 0) : 0);
  if (!sizes.empty()) H5Sget_simple_extent_dims(space.id(), sizes.data(), nullptr);
  return {sizes.begin(), sizes.end()};
}

std::optional<std::string> read_text(Id dataset_or_attribute) {
  Values const values(dataset_or_attribute);
  bool const is_string = values.kind() == H5T_STRING && values.count() == 1;
  if (is_string && H5Tis_variable_str(values.type()) > 0) {
    char* characters = nullptr;
    if (!values.read(values.type(), static_cast<void*>(&characters))) return std::nullopt;
    std::string text = trimmed(characters);
    H5free_memory(characters);
    return text;
  }
  bool const is_bytes = values.kind() == H5T_INTEGER && H5Tget_size(values.type()) == 1;
  if (!is_string && (!is_bytes || values.count() == 1)) return std::nullopt;
  std::size_t const bytes = H5Tget_size(values.type()) * values.count();
  if (bytes > kMaxTextBytes) return std::nullopt;
  std::string text(bytes, '\0');
  if (!values.read(values.type(), text.data())) return std::nullopt;
  return trimmed(text.c_str());
}

std::optional<std::string> text_at(Id parent, std::string const& path) {
  return read_text(try_open_dataset(parent, path).id());
}

std::optional<std::string> text_attribute(Id object, std::string const& name) {
  return read_text(try_open_attribute(object, name).id());
}

std::vector<std::string> read_texts(Id dataset) {
  Values const values(dataset);
  bool const fixed = values.kind() == H5T_STRING && H5Tis_variable_str(values.type()) == 0;
  if (!fixed && (values.kind() != H5T_INTEGER || H5Tget_size(values.type()) != 1)) return {};
  std::size_t const size = H5Tget_size(values.type());
  std::vector<std::uint64_t> const shape = shape_of(dataset);
  if (shape.empty() || static_cast<std::size_t>(values.count()) > kMaxNumbers / size) return {};
  std::string all(size * values.count(), '\0');
  if (!values.read(values.type(), all.data())) return {};
  std::vector<std::string> texts(shape.front());
  std::size_t const length = all.size() / texts.size();
  for (std::size_t i = 0; i < texts.size(); ++i) {
    texts[i] = trimmed(all.substr(i * length, length).c_str());
  }
  return texts;
}

std::vector<double> read_numbers(Id dataset_or_attribute) {
  Values const values(dataset_or_attribute);
  if (values.kind() == H5T_STRING) {
    auto const number = parse_number<double>(read_text(dataset_or_attribute).value_or(""));
    return number ? std::vector{*number} : std::vector<double>{};
  }
  bool const numeric =
      values.kind() == H5T_INTEGER || values.kind() == H5T_FLOAT || values.kind() == H5T_ENUM;
  if (!numeric || values.count() > kMaxNumbers) return {};
  std::vector<double> numbers(values.count());
  if (!values.read(H5T_NATIVE_DOUBLE, numbers.data())) return {};
  return numbers;
}

std::vector<double> numbers_at(Id parent, std::string const& path) {
  return read_numbers(try_open_dataset(parent, path).id());
}

}  // namespace halfturn::hdf5
