#include "pipeline/recording/event_log.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/file.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "halfturn events ";
constexpr std::string_view kHeader = "halfturn events 1\n";
/// The log is cut into about this many files, and loses the oldest whole.
constexpr std::size_t kSegments = 8;
/// Each run of the daemon begins a file.
constexpr std::size_t kMaxSegments = 1024;

static_assert(std::endian::native == std::endian::little);

/// Comes before each payload. The checksum covers the rest of this, and the payload.
struct Prefix {
  std::uint32_t checksum;
  std::uint32_t length;
  std::uint64_t number;
};

std::uint32_t checksum_of(std::string_view record) {
  record.remove_prefix(sizeof(Prefix::checksum));
  return libdeflate_crc32(0, record.data(), record.size());
}

std::string framed(std::uint64_t number, std::string const& payload) {
  Prefix const prefix{0, static_cast<std::uint32_t>(payload.size()), number};
  std::string record = std::string(reinterpret_cast<char const*>(&prefix), sizeof prefix) + payload;
  std::uint32_t const checksum = checksum_of(record);
  std::memcpy(record.data(), &checksum, sizeof checksum);
  return record;
}

std::size_t bytes_of(EventLog::Record const& record) {
  return sizeof(Prefix) + record.payload->size();
}

std::string segment_name(std::uint64_t first_number) {
  return fmt::format("{:020}.log", first_number);
}

/// By the number of their first record.
std::map<std::uint64_t, fs::path> find_segments(fs::path const& directory) {
  std::map<std::uint64_t, fs::path> paths;
  for (fs::directory_entry const& entry : fs::directory_iterator(directory)) {
    std::string const name = entry.path().filename();
    auto const number = leading_number<std::uint64_t>(name);
    if (number && name == segment_name(*number)) paths[*number] = entry.path();
  }
  return paths;
}

bool is_of_later_version(std::string_view content) {
  return content.starts_with(kFormat) && leading_number<int>(content.substr(kFormat.size())) > 1;
}

std::string read_whole(fs::path const& path, std::size_t most_bytes) {
  std::string content(std::min<std::uintmax_t>(fs::file_size(path), most_bytes), '\0');
  File::open(path).read(0, content.size(), content.data());
  return content;
}

}  // namespace

EventLog::EventLog(fs::path directory, std::size_t max_bytes)
    : directory_(std::move(directory)), max_bytes_(max_bytes) {
  if (directory_.empty()) return;
  try {
    fs::create_directories(directory_);
    fs::path const lock = directory_ / "lock";
    int const descriptor = ::open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    lock_.emplace(descriptor, lock);
    // Some network file systems have no locks, and the log still works on those.
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      fail(ErrorCode::kUnavailable,
           "another daemon is using the event log in {}: give each its own --data-dir",
           directory_.string());
    }
    for (auto const& [number, path] : find_segments(directory_)) load(path, number);
  } catch (fs::filesystem_error const& error) {
    fail(ErrorCode::kIo, "cannot use {} for the event log: {}", directory_.string(),
         error.code().message());
  }
  trim();
}

EventLog::~EventLog() { write_waiting(); }

void EventLog::load(fs::path const& path, std::uint64_t first_number) {
  std::uint64_t const lowest = std::max(next_number_, first_number);
  // Its name is taken, so its number cannot begin another file.
  next_number_ = std::max(next_number_, first_number + 1);
  std::string content;
  try {
    content = read_whole(path, std::max(max_bytes_, kDefaultBytes));
  } catch (std::exception const& error) {
    damage_.push_back(
        fmt::format("the events in {} cannot be read: {}", path.string(), error.what()));
    return;
  }
  Segment segment{path, 0, content.size()};
  std::size_t understood = kHeader.size();
  for (std::string_view rest = content; rest.size() >= sizeof(Prefix);) {
    Prefix prefix{};
    std::memcpy(&prefix, rest.data(), sizeof prefix);
    std::string_view const record = rest.substr(0, sizeof prefix + prefix.length);
    std::uint64_t const least = segment.records > 0 ? next_number_ : lowest;
    if (prefix.number < least || prefix.number - least > content.size() ||
        record.size() != sizeof prefix + prefix.length || checksum_of(record) != prefix.checksum) {
      rest.remove_prefix(1);
      continue;
    }
    written_.push_back(
        {prefix.number, std::make_shared<std::string>(record.substr(sizeof prefix))});
    next_number_ = prefix.number + 1;
    ++segment.records;
    understood += record.size();
    rest.remove_prefix(record.size());
  }
  if (segment.records == 0 && is_of_later_version(content)) {
    fail(ErrorCode::kIo, "{} is from a later version of halfturn", path.string());
  }
  if (understood < content.size()) {
    damage_.push_back(fmt::format("{} bytes of {} hold no event, and were passed over",
                                  content.size() - understood, path.string()));
  }
  bool const ours = segment.records > 0 || kHeader.starts_with(content.substr(0, kHeader.size()));
  if (!ours) return;
  written_bytes_ += segment.bytes;
  segments_.push_back(segment);
}

/// A file that cannot take its first record is not left behind.
void EventLog::begin_segment(std::uint64_t first_number, std::string const& first_record) {
  file_.reset();
  fs::path const path = directory_ / segment_name(first_number);
  File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644), path);
  std::string const content = std::string(kHeader) + first_record;
  try {
    file.write(0, content.size(), content.data());
  } catch (Error const&) {
    std::error_code ignored;
    fs::remove(path, ignored);
    throw;
  }
  file_.emplace(std::move(file));
  segments_.push_back({path, 1, content.size()});
  written_bytes_ += content.size();
}

/// After a failure, the next try writes over whatever this one has left.
void EventLog::write(Record const& record) {
  std::string const bytes = framed(record.number, *record.payload);
  std::error_code ignored;
  if (!file_ || segments_.back().bytes >= max_bytes_ / kSegments ||
      !fs::exists(segments_.back().path, ignored)) {
    begin_segment(record.number, bytes);
    return;
  }
  Segment& segment = segments_.back();
  file_->write(segment.bytes, bytes.size(), bytes.data());
  ++segment.records;
  segment.bytes += bytes.size();
  written_bytes_ += bytes.size();
}

void EventLog::write_waiting() {
  std::string failure;
  try {
    for (; !directory_.empty() && !waiting_.empty(); waiting_.pop_front()) {
      write(waiting_.front());
      waiting_bytes_ -= bytes_of(waiting_.front());
      written_.push_back(std::move(waiting_.front()));
    }
  } catch (Error const& error) {
    failure = error.what();
  }
  trim();
  std::scoped_lock const lock(error_mutex_);
  error_ = std::move(failure);
}

void EventLog::trim() {
  for (; waiting_.size() > 1 && waiting_bytes_ > max_bytes_; waiting_.pop_front()) {
    waiting_bytes_ -= bytes_of(waiting_.front());
  }
  while (segments_.size() > 1 && (written_bytes_ > max_bytes_ || segments_.size() > kMaxSegments)) {
    Segment const& oldest = segments_.front();
    std::error_code ignored;  // A file that stays is read again, and trimmed, at the next start.
    fs::remove(oldest.path, ignored);
    written_.erase(written_.begin(),
                   written_.begin() + static_cast<std::ptrdiff_t>(oldest.records));
    written_bytes_ -= oldest.bytes;
    segments_.pop_front();
  }
}

std::uint64_t EventLog::append(std::string payload) {
  std::scoped_lock const lock(mutex_);
  waiting_.push_back({next_number_, std::make_shared<std::string>(std::move(payload))});
  waiting_bytes_ += bytes_of(waiting_.back());
  write_waiting();
  appended_.notify_all();
  return next_number_++;
}

std::optional<EventLog::Record> EventLog::read(std::uint64_t from, Duration timeout) const {
  std::unique_lock lock(mutex_);
  auto const reach = [&](std::deque<Record> const& records) {
    return !records.empty() && records.back().number >= from;
  };
  if (!appended_.wait_for(lock, timeout, [&] { return reach(written_) || reach(waiting_); })) {
    return std::nullopt;
  }
  return *std::ranges::lower_bound(reach(written_) ? written_ : waiting_, from, {},
                                   &Record::number);
}

std::uint64_t EventLog::next_number() const {
  std::scoped_lock const lock(mutex_);
  return next_number_;
}

std::string EventLog::error() const {
  std::scoped_lock const lock(error_mutex_);
  return error_;
}

}  // namespace halfturn
