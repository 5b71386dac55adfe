#pragma once

#include <string>

namespace google::protobuf {
class Message;
}

namespace halfturn::cli {

/// A message as one line of JSON, for scripts. Unlike protobuf's own JSON: fields keep their names,
/// 64-bit integers are numbers, zeros are printed, an absent field is null, and an enum's value is
/// in lower case without its prefix ("change"). Times are RFC 3339, durations are seconds, and
/// fields of bytes are left out.
std::string to_json(google::protobuf::Message const& message);

}  // namespace halfturn::cli
