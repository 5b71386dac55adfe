#pragma once

#include <mutex>
#include <string>

#include "server/log.h"

namespace halfturn::server {

/// A warning that lasts: it is logged when it arises, and status may read it at any time.
class Problem {
 public:
  /// Empty: there is none.
  void set(std::string const& text) {
    std::scoped_lock const lock(mutex_);
    if (!text.empty() && text != text_) log(Severity::kWarning, text);
    text_ = text;
  }

  std::string text() const {
    std::scoped_lock const lock(mutex_);
    return text_;
  }

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

}  // namespace halfturn::server
