#include "clients/cli/json.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/time_util.h>

#include <map>
#include <nlohmann/json.hpp>

#include "pipeline/core/words.h"

namespace halfturn::cli {
namespace {

namespace pb = google::protobuf;
using Json = nlohmann::ordered_json;
using Field = pb::FieldDescriptor;

Json convert(pb::Message const& message);

Json enum_name(pb::EnumDescriptor const& type, int number) {
  auto const* value = type.FindValueByNumber(number);
  if (value == nullptr) return number;
  std::string name(value->name());
  name.erase(0, type.value(0)->name().rfind('_') + 1);  // The first is PREFIX_UNSPECIFIED.
  return lower_case(name);
}

/// Element `i` of a repeated field, or the value of another.
Json element(pb::Message const& m, Field const* f, int i) {
  auto const& r = *m.GetReflection();
  bool const many = f->is_repeated();
  switch (f->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return many ? r.GetRepeatedInt32(m, f, i) : r.GetInt32(m, f);
    case Field::CPPTYPE_INT64:
      return many ? r.GetRepeatedInt64(m, f, i) : r.GetInt64(m, f);
    case Field::CPPTYPE_UINT32:
      return many ? r.GetRepeatedUInt32(m, f, i) : r.GetUInt32(m, f);
    case Field::CPPTYPE_UINT64:
      return many ? r.GetRepeatedUInt64(m, f, i) : r.GetUInt64(m, f);
    case Field::CPPTYPE_DOUBLE:
      return many ? r.GetRepeatedDouble(m, f, i) : r.GetDouble(m, f);
    case Field::CPPTYPE_FLOAT:
      return many ? r.GetRepeatedFloat(m, f, i) : r.GetFloat(m, f);
    case Field::CPPTYPE_BOOL:
      return many ? r.GetRepeatedBool(m, f, i) : r.GetBool(m, f);
    case Field::CPPTYPE_STRING:
      return many ? r.GetRepeatedString(m, f, i) : r.GetString(m, f);
    case Field::CPPTYPE_ENUM:
      return enum_name(*f->enum_type(),
                       many ? r.GetRepeatedEnumValue(m, f, i) : r.GetEnumValue(m, f));
    default:
      return convert(many ? r.GetRepeatedMessage(m, f, i) : r.GetMessage(m, f));
  }
}

Json field_value(pb::Message const& message, Field const* field) {
  auto const& reflection = *message.GetReflection();
  if (!field->is_repeated()) {
    bool const absent = field->has_presence() && !reflection.HasField(message, field);
    return absent ? Json() : element(message, field, 0);
  }
  auto elements = Json::array();
  for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
    elements.push_back(element(message, field, i));
  }
  if (!field->is_map()) return elements;
  std::map<std::string, Json> sorted;
  for (auto const& entry : elements) {
    auto const& key = entry["key"];
    sorted[key.is_string() ? key.get<std::string>() : key.dump()] = entry["value"];
  }
  return sorted;
}

Json convert(pb::Message const& message) {
  auto const& type = *message.GetDescriptor();
  if (&type == pb::Timestamp::descriptor()) {
    return pb::util::TimeUtil::ToString(static_cast<pb::Timestamp const&>(message));
  }
  if (&type == pb::Duration::descriptor()) {
    auto const& duration = static_cast<pb::Duration const&>(message);
    return static_cast<double>(duration.seconds()) + 1e-9 * duration.nanos();
  }
  auto object = Json::object();
  for (int i = 0; i < type.field_count(); ++i) {
    auto const* field = type.field(i);
    if (field->type() == Field::TYPE_BYTES) continue;
    // A map leaves out an entry's key or value where it is zero.
    object[std::string(field->name())] =
        type.options().map_entry() ? element(message, field, 0) : field_value(message, field);
  }
  return object;
}

}  // namespace

std::string to_json(pb::Message const& message) {
  return convert(message).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace halfturn::cli
