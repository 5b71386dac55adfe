#include "pipeline/io/hdf5/hdf5_checks.h"

#include <hdf5.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/io/hdf5/hdf5_filters.h"

namespace halfturn::hdf5 {
namespace {

namespace fs = std::filesystem;

/// Of links to links, and of virtual datasets over virtual datasets. It also ends cycles.
constexpr int kMaxNesting = 8;

/// Calls one of the library's functions that give a length first and then the text.
template <class Getter>
std::string get_text(Getter const& get) {
  std::string text(check(get(nullptr, 0), "read a name"), '\0');
  check(get(text.data(), text.size() + 1), "read a name");
  return text;
}

fs::path file_of(Id object) {
  return get_text([&](char* to, std::size_t size) { return H5Fget_name(object, to, size); });
}

void refuse_dangling_link(Id parent, fs::path const& path, int depth) {
  fs::path way;
  for (fs::path const& step : path) {
    way /= step;
    if (way == "/" || H5Oexists_by_name(parent, way.c_str(), H5P_DEFAULT) > 0) continue;
    H5L_info_t link{};
    if (H5Lget_info(parent, way.c_str(), &link, H5P_DEFAULT) < 0) return;
    if (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL) return;
    std::string target(link.u.val_size, '\0');
    check(H5Lget_val(parent, way.c_str(), target.data(), target.size(), H5P_DEFAULT),
          "read a link");
    char const* file = nullptr;
    char const* object = target.c_str();
    if (link.type == H5L_TYPE_EXTERNAL) {
      check(H5Lunpack_elink_val(target.data(), target.size(), nullptr, &file, &object),
            "read a link");
      fail(ErrorCode::kNotFound,
           "{} links to {} in the file {}, which is missing or lacks it; put that file beside this "
           "one",
           way.string(), object, file);
    }
    if (depth < kMaxNesting) refuse_dangling_link(parent, way.parent_path() / object, depth + 1);
    fail(ErrorCode::kNotFound, "{} links to {}, which does not exist", way.string(), object);
  }
}

struct Filter {
  int id;
  char const* name;
  bool common = true;  ///< In detectors' files.
};

constexpr std::array kFilters{Filter{32008, "bitshuffle"},   Filter{32004, "LZ4"},
                              Filter{32000, "LZF"},          Filter{32001, "Blosc"},
                              Filter{32015, "Zstandard"},    Filter{32019, "JPEG", false},
                              Filter{32026, "Blosc2", false}};

bool can_decode(int filter) { return H5Zfilter_avail(filter) > 0 || supply_filter(filter); }

/// Looks where HDF5 does, in the same order.
std::optional<fs::path> find_source_file(fs::path name, fs::path const& virtual_file) {
  if (name == ".") return virtual_file;
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(std::exchange(name, name.filename()));
  char const* const prefixes = std::getenv("HDF5_VDS_PREFIX");
  std::istringstream list(prefixes == nullptr ? "" : prefixes);
  for (std::string prefix; std::getline(list, prefix, ':');) {
    constexpr std::string_view kOrigin = "${ORIGIN}";
    if (prefix.starts_with(kOrigin)) {
      prefix.replace(0, kOrigin.size(), fs::absolute(virtual_file).parent_path());
    }
    places.push_back(prefix / name);
  }
  std::error_code ignored;
  places.push_back(virtual_file.parent_path() / name);
  places.push_back(name);
  places.push_back(fs::canonical(virtual_file, ignored).parent_path() / name);
  auto const found =
      std::ranges::find_if(places, [&](auto& at) { return fs::exists(at, ignored); });
  return found == places.end() ? std::nullopt : std::optional(*found);
}

/// HDF5 keeps every source open, and reads zeros from those that it cannot open.
void allow_open_files(std::size_t sources) {
  rlimit limit{};
  rlim_t const needed = sources + 256;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || needed <= limit.rlim_cur) return;
  limit.rlim_cur = needed;
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    fail(ErrorCode::kResourceExhausted,
         "the frames lie in {} files, but this process may open only {}: raise ulimit -n", sources,
         limit.rlim_max);
  }
}

std::size_t count_mappings(Id creation) {
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count), "list a virtual dataset's sources");
  return count;
}

/// Empty for a mapping that grows with its source.
Handle mapped_part(Id creation, std::size_t mapping) {
  Handle part(H5Pget_virtual_vspace(creation, mapping), "read a virtual dataset's mapping");
  std::array<std::array<hsize_t, H5S_MAX_RANK>, 4> slab{};
  auto& [start, stride, count, block] = slab;
  if (H5Sget_select_type(part.id()) == H5S_SEL_HYPERSLABS &&
      H5Sget_regular_hyperslab(part.id(), start.data(), stride.data(), count.data(),
                               block.data()) >= 0 &&
      std::ranges::count(count, H5S_UNLIMITED) + std::ranges::count(block, H5S_UNLIMITED) > 0) {
    return {};
  }
  return part;
}

/// For each pair of file and dataset names, the most elements that one mapping takes from it.
std::map<std::pair<std::string, std::string>, hssize_t> virtual_sources(Id creation) {
  std::map<std::pair<std::string, std::string>, hssize_t> sources;
  for (std::size_t i = 0; i < count_mappings(creation); ++i) {
    auto const name = [&](auto get) {
      return get_text([&](char* to, std::size_t size) { return get(creation, i, to, size); });
    };
    hssize_t& taken = sources[{name(H5Pget_virtual_filename), name(H5Pget_virtual_dsetname)}];
    if (Handle const part = mapped_part(creation, i)) {
      taken = std::max(taken, H5Sget_select_npoints(part.id()));
    }
  }
  return sources;
}

/// An upper bound: a chunk counts whole.
double stored_elements(Id dataset) {
  Handle const creation(H5Dget_create_plist(dataset), "read a dataset's layout");
  Handle const space(H5Dget_space(dataset), "read a dataset's shape");
  auto const all = static_cast<double>(H5Sget_simple_extent_npoints(space.id()));
  if (H5Pget_layout(creation.id()) != H5D_CHUNKED) {
    return H5Pget_layout(creation.id()) == H5D_VIRTUAL || H5Dget_storage_size(dataset) > 0 ? all
                                                                                           : 0;
  }
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  int const rank = H5Pget_chunk(creation.id(), H5S_MAX_RANK, chunk.data());
  hsize_t chunks = 0;
  check(H5Dget_num_chunks(dataset, space.id(), &chunks), "count a dataset's chunks");
  auto elements = static_cast<double>(chunks);
  for (int i = 0; i < rank; ++i) elements *= static_cast<double>(chunk.at(i));
  return std::min(all, elements);
}

bool require_readable_at(Id dataset, int depth) {
  std::vector<int> const filters = filters_of(dataset);
  for (int const filter : filters) {
    if (can_decode(filter)) continue;
    auto const* const known = std::ranges::find(kFilters, filter, &Filter::id);
    fail(ErrorCode::kUnavailable,
         "{} needs HDF5 filter {} ({}), which is not installed: set HDF5_PLUGIN_PATH to a folder "
         "that holds its plugin",
         path_of(dataset), filter, known == kFilters.end() ? "unknown" : known->name);
  }
  Handle const creation(H5Dget_create_plist(dataset), "read a dataset's layout");
  if (H5Pget_layout(creation.id()) != H5D_VIRTUAL) return !filters.empty();
  if (depth > kMaxNesting) fail(ErrorCode::kIo, "{} is made from itself", path_of(dataset));
  auto const sources = virtual_sources(creation.id());
  allow_open_files(sources.size());
  bool compressed = false;
  for (auto const& [names, taken] : sources) {
    auto const& [name, path] = names;
    // With a pattern, the dataset ends where the files do.
    if ((name + path).find("%b") != std::string::npos) continue;
    auto const place = find_source_file(name, file_of(dataset));
    if (!place) {
      fail(ErrorCode::kNotFound, "{} takes frames from the file {}, which is missing",
           path_of(dataset), name);
    }
    Handle const file = open_file(*place);
    Handle const source = open_linked_dataset(file.id(), path);
    if (!source) {
      fail(ErrorCode::kNotFound, "{} takes frames from {} in {}, which has no such dataset",
           path_of(dataset), path, place->string());
    }
    if (double const held = stored_elements(source.id()); held < static_cast<double>(taken)) {
      fail(ErrorCode::kIo, "{} takes {} pixels from {} in {}, where only {} were written",
           path_of(dataset), taken, path, place->string(), held);
    }
    compressed |= require_readable_at(source.id(), depth + 1);
  }
  return compressed;
}

}  // namespace

Handle open_linked_dataset(Id parent, std::string const& path) {
  Handle dataset = try_open_dataset(parent, path);
  if (!dataset) refuse_dangling_link(parent, path, 0);
  return dataset;
}

std::vector<std::pair<std::string, bool>> filter_plugins() {
  Lock const lock;
  std::vector<std::pair<std::string, bool>> plugins;
  for (Filter const& filter : kFilters) {
    if (filter.common) plugins.emplace_back(filter.name, can_decode(filter.id));
  }
  return plugins;
}

std::vector<int> filters_of(Id dataset) {
  Handle const creation(H5Dget_create_plist(dataset), "read a dataset's layout");
  std::vector<int> filters(check(H5Pget_nfilters(creation.id()), "list a dataset's filters"));
  for (unsigned i = 0; i < filters.size(); ++i) {
    filters[i] = H5Pget_filter2(creation.id(), i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
  }
  return filters;
}

bool require_readable(Id dataset) { return require_readable_at(dataset, 0); }

std::vector<bool> stored_along(Id dataset, std::size_t axis, std::size_t count) {
  Handle const creation(H5Dget_create_plist(dataset), "read a dataset's layout");
  bool const is_virtual = H5Pget_layout(creation.id()) == H5D_VIRTUAL;
  std::vector<bool> stored(count, !is_virtual && stored_elements(dataset) > 0);
  for (std::size_t i = 0; is_virtual && i < count_mappings(creation.id()); ++i) {
    std::array<hsize_t, H5S_MAX_RANK> first{};
    std::array<hsize_t, H5S_MAX_RANK> last{};
    Handle const part = mapped_part(creation.id(), i);
    if (!part || axis >= first.size()) return std::vector<bool>(count, true);
    if (H5Sget_select_bounds(part.id(), first.data(), last.data()) < 0) continue;
    for (hsize_t at = first.at(axis); at <= last.at(axis) && at < count; ++at) stored[at] = true;
  }
  return stored;
}

}  // namespace halfturn::hdf5
