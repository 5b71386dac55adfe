#include "server/state/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "pipeline/core/clock.h"
#include "pipeline/core/error.h"
#include "server/data_dir.h"
#include "server/log.h"

namespace halfturn::server {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

StateFolder::StateFolder(fs::path const& data_dir, StateOptions options)
    : options_(std::move(options)) {
  if (data_dir.empty() || !options_.save) return;
  path_ = data_dir / kStateFolder;
  std::error_code ignored;  // Shows when a file is saved.
  fs::create_directory(path_, ignored);
  std::string const lock = path_ / "lock";
  int const descriptor = ::open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return;
  lock_.emplace(descriptor, lock);
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail(ErrorCode::kUnavailable, "another daemon is using {}: give each its own --data-dir",
         data_dir.string());
  }
}

void StateFolder::restore(std::string const& name,
                          std::function<void(fs::path const&)> const& read) {
  std::error_code ignored;
  fs::path const file = path_ / name;
  if (path_.empty() || !fs::exists(file, ignored)) return;
  if (!options_.restore) {
    fs::remove(file, ignored);
    return;
  }
  try {
    read(file);
  } catch (std::exception const& error) {
    std::string const aside = file.string() + ".unused";
    fs::rename(file, aside, ignored);
    std::string warning =
        fmt::format("{} was not restored, and is now {}: {:.300}", name, aside, error.what());
    log(Severity::kWarning, warning);
    std::scoped_lock const lock(mutex_);
    not_restored_.push_back(std::move(warning));
  }
}

void StateFolder::write(std::string const& name, StateContents const& contents) {
  std::string const partial = path_ / (name + ".partial");
  std::error_code ignored;
  fs::create_directory(path_, ignored);  // Someone may have tidied up.
  try {
    File file = File::create(partial);
    file.write(0, contents.text.size(), contents.text.data());
    std::uint64_t offset = contents.text.size();
    for (std::size_t index = 0; index < contents.frames; ++index) {
      Frame const frame = contents.frame(index);
      file.write(offset, frame.header.format.bytes(), frame.pixels.get());
      offset += frame.header.format.bytes();
    }
    if (fdatasync(file.descriptor()) != 0) {
      fail(ErrorCode::kIo, "cannot write {}: {}", partial, system_reason());
    }
    file.close();
    fs::rename(partial, path_ / name);
  } catch (...) {
    fs::remove(partial, ignored);  // On a full disk, recordings need its room.
    throw;
  }
}

void StateFolder::note_outcome(std::string const& name, std::string const& error) {
  std::scoped_lock const lock(mutex_);
  if (error.empty()) {
    not_saved_.erase(name);
    return;
  }
  std::string const warning = fmt::format("a restart would lose changes to {}: {}", name, error);
  if (not_saved_.insert_or_assign(name, warning).second) log(Severity::kError, warning);
}

std::vector<std::string> StateFolder::warnings() const {
  std::scoped_lock const lock(mutex_);
  std::vector<std::string> found = not_restored_;
  for (auto const& [name, warning] : not_saved_) found.push_back(warning);
  return found;
}

bool StateFolder::failing() const {
  std::scoped_lock const lock(mutex_);
  return !not_saved_.empty();
}

StateFolder::Keeper::Keeper(StateFolder& folder, std::string name, Source source)
    : folder_(folder), name_(std::move(name)), source_(std::move(source)) {
  if (folder_.path_.empty()) return;
  thread_ = std::jthread([this](std::stop_token const& stop) { run(stop); });
}

void StateFolder::Keeper::sync() {
  if (folder_.path_.empty()) return;
  std::unique_lock lock(mutex_);
  std::uint64_t const request = ++asked_;
  changed_.notify_all();
  changed_.wait_for(lock, 1s, [&] { return answered_ >= request; });
}

void StateFolder::Keeper::run(std::stop_token const& stop) {
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    last = stop.stop_requested();
    std::uint64_t const request = asked_;
    lock.unlock();
    Instant const start = Clock().now();
    save();
    lock.lock();
    answered_ = request;
    changed_.notify_all();
    // References that are retaken all the time get at most a fifth of the disk's time.
    Duration const rest = std::max<Duration>(200ms, 4 * (Clock().now() - start));
    changed_.wait_for(lock, stop, rest, [&] { return asked_ > answered_; });
  }
}

void StateFolder::Keeper::save() {
  try {
    std::optional<StateContents> const contents = source_();
    if (!contents) return;
    if (contents->text != saved_text_) folder_.write(name_, *contents);
    saved_text_ = contents->text;
    folder_.note_outcome(name_, "");
  } catch (std::exception const& error) {
    folder_.note_outcome(name_, error.what());
  }
}

}  // namespace halfturn::server
