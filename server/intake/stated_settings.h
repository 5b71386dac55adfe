#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/intake/problem.h"

namespace halfturn {
class Engine;
}

namespace halfturn::server {

/// Follows what streams say of their instrument, in the settings that the user has left alone.
/// Thread-safe.
class StatedSettings {
 public:
  using Values = std::vector<std::pair<std::string, std::string>>;

  explicit StatedSettings(Engine& engine) : engine_(engine) {}

  /// What an earlier scan stated, and this one does not, returns to its default.
  void adopt(Values const& stated);

  /// The settings that have a stream's value, as the table prints them.
  std::map<std::string, std::string> adopted() const;
  /// Takes over what an earlier process adopted, which would otherwise pass for the user's.
  void resume(std::map<std::string, std::string> adopted);

  /// Why the last ones could not be adopted, or nothing.
  std::string problem() const { return problem_.text(); }

 private:
  Engine& engine_;
  mutable std::mutex mutex_;
  Values last_;
  std::map<std::string, std::string> adopted_;  ///< As the table prints them.
  Problem problem_;
};

}  // namespace halfturn::server
