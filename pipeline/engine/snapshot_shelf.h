#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "pipeline/engine/snapshot.h"

namespace halfturn {

/// Named snapshots, oldest first. Thread-safe.
class SnapshotShelf {
 public:
  explicit SnapshotShelf(int max_snapshots) : max_snapshots_(max_snapshots) {}

  /// Refuses a snapshot that would bring the shelf's different views above `max_views`.
  NamedSnapshot put(NamedSnapshot entry, std::size_t max_views, std::size_t view_bytes);
  NamedSnapshot find(std::string const& name) const;
  void remove(std::string const& name);
  std::vector<NamedSnapshot> list() const;

 private:
  std::vector<NamedSnapshot>::const_iterator locate(std::string const& name) const;

  int max_snapshots_;
  mutable std::mutex mutex_;
  std::vector<NamedSnapshot> entries_;
  std::uint64_t made_up_ = 0;
};

}  // namespace halfturn
