// A file driver that is HDF5's default one, but holds back writes to the structure until a flush.
#include "pipeline/io/hdf5/ordered_writes.h"

#include <hdf5.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace halfturn::hdf5 {
namespace {

constexpr std::string_view kAction = "set up HDF5's file driver";

struct Block {
  H5FD_mem_t type = H5FD_MEM_DEFAULT;
  haddr_t address = 0;
  std::string bytes;
  bool fresh = false;  ///< Nothing in the file refers to it yet.
};

struct Journal {
  std::vector<Block> waiting;
  std::set<std::tuple<H5FD_mem_t, haddr_t, std::size_t>> written;
};

// `Lock` guards these.
SkippedWrite* skipped = nullptr;
H5FD_class_t plain;
std::map<H5FD_t const*, Journal> journals;

/// New blocks; the superblock, whose end of file must take them in; names; a tree's nodes from the
/// root down, since a node that splits loses entries that its parent must then lead to; and last
/// the headers, whose extents make the new chunks count.
int turn_of(Block const& block) {
  constexpr std::size_t kLevelAt = 5;
  constexpr int kLeaves = 300;
  if (block.fresh) return 0;
  if (block.type == H5FD_MEM_SUPER) return 1;
  if (block.type == H5FD_MEM_LHEAP) return 2;
  if (!block.bytes.starts_with("TREE")) return kLeaves + 1;
  return kLeaves - static_cast<unsigned char>(block.bytes.at(kLevelAt));
}

herr_t write_waiting(H5FD_t* file, hid_t transfer) {
  Journal& journal = journals[file];
  std::vector<Block> blocks = std::exchange(journal.waiting, {});
  // Among headers the oldest comes last, so a dataset never outgrows those made to describe it.
  std::ranges::sort(blocks, {}, [](Block const& block) {
    return std::pair(turn_of(block), HADDR_MAX - block.address);
  });
  for (Block const& block : blocks) {
    auto const& [type, address, bytes, fresh] = block;
    if (plain.write(file, type, transfer, address, bytes.size(), bytes.data()) < 0) return -1;
    journal.written.emplace(type, address, bytes.size());
  }
  return 0;
}

/// Space may be freed and used again between two flushes. The later write must then stay the later.
herr_t write_overlapping(H5FD_t* file, hid_t transfer, haddr_t address, std::size_t size) {
  bool const overlaps = std::ranges::any_of(journals[file].waiting, [&](Block const& block) {
    return block.address < address + size && address < block.address + block.bytes.size();
  });
  return overlaps ? write_waiting(file, transfer) : 0;
}

herr_t write(H5FD_t* file, H5FD_mem_t type, hid_t transfer, haddr_t address, std::size_t size,
             void const* from) noexcept {
  Journal& journal = journals[file];
  std::erase_if(journal.waiting, [&](Block const& block) {
    return block.address == address && block.bytes.size() == size;
  });
  if (write_overlapping(file, transfer, address, size) < 0) return -1;
  if (skipped != nullptr && from == skipped->from) {
    skipped->offset = address;
    return 0;
  }
  if (type == H5FD_MEM_DRAW) return plain.write(file, type, transfer, address, size, from);
  journal.waiting.push_back({type, address, std::string(static_cast<char const*>(from), size),
                             !journal.written.contains({type, address, size})});
  return 0;
}

herr_t read(H5FD_t* file, H5FD_mem_t type, hid_t transfer, haddr_t address, std::size_t size,
            void* to) noexcept {
  if (write_overlapping(file, transfer, address, size) < 0) return -1;
  return plain.read(file, type, transfer, address, size, to);
}

herr_t flush(H5FD_t* file, hid_t transfer, hbool_t /*closing*/) noexcept {
  return write_waiting(file, transfer);
}

/// A file may be longer than its superblock says, but never shorter.
herr_t truncate(H5FD_t* file, hid_t transfer, hbool_t closing) noexcept {
  bool const shrinks =
      plain.get_eoa(file, H5FD_MEM_DEFAULT) < plain.get_eof(file, H5FD_MEM_DEFAULT);
  return shrinks ? 0 : plain.truncate(file, transfer, closing);
}

herr_t close(H5FD_t* file) noexcept {
  herr_t const status = write_waiting(file, H5P_DEFAULT);
  journals.erase(file);
  return std::min(status, plain.close(file));
}

/// Neighbouring blocks must not be joined into one write.
herr_t query(H5FD_t const* file, unsigned long* features) noexcept {
  herr_t const status = plain.query(file, features);
  if (features != nullptr) *features &= ~static_cast<unsigned long>(H5FD_FEAT_ACCUMULATE_METADATA);
  return status;
}

Id register_driver() {
  // Only an open file shows a driver's functions.
  Handle const access(H5Pcreate(H5P_FILE_ACCESS), kAction);
  check(H5Pset_fapl_sec2(access.id()), kAction);
  H5FD_t* const sample = H5FDopen("/dev/null", H5F_ACC_RDONLY, access.id(), HADDR_UNDEF);
  check(sample != nullptr ? 0 : -1, kAction);
  plain = *sample->cls;
  check(H5FDclose(sample), kAction);

  H5FD_class_t ordered = plain;
  ordered.name = "halfturn_ordered";
#if H5_VERSION_GE(1, 13, 0)
  ordered.value = 400;  // From those that are kept free for unregistered drivers.
#endif
  ordered.terminate = nullptr;
  ordered.write = write;
  ordered.read = read;
  ordered.flush = flush;
  ordered.truncate = truncate;
  ordered.close = close;
  ordered.query = query;
  return check(H5FDregister(&ordered), kAction);
}

}  // namespace

SkippedWrite::SkippedWrite(void const* data) : from(data) { skipped = this; }
SkippedWrite::~SkippedWrite() { skipped = nullptr; }

Handle ordered_access() {
  Handle list = access_without_locks();
  static Id const driver = register_driver();
  check(H5Pset_driver(list.id(), driver, nullptr), kAction);
  // A kill can end a write between two pages. A node of a chunk tree takes from half a page to a
  // whole one, and half of one would lose chunks that were there before.
  constexpr hsize_t kPage = 4096;
  check(H5Pset_alignment(list.id(), kPage / 2, kPage), kAction);

  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  check(H5Pget_mdc_config(list.id(), &cache), kAction);
  cache.evictions_enabled = false;
  cache.incr_mode = H5C_incr__off;
  cache.flash_incr_mode = H5C_flash_incr__off;
  cache.decr_mode = H5C_decr__off;
  check(H5Pset_mdc_config(list.id(), &cache), kAction);
  return list;
}

}  // namespace halfturn::hdf5
