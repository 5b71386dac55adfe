#include "clients/cpp/array.h"

#include <cmath>
#include <cstdint>
#include <cstring>

#include "clients/cpp/connection.h"

namespace halfturn::client {
namespace {

[[noreturn]] void damaged(std::string const& what) {
  throw RpcError(StatusCode::kDataLoss, "the server sent " + what);
}

std::size_t element_size(v1::DataType type) {
  switch (type) {
    case v1::DATA_TYPE_UINT8:
      return 1;
    case v1::DATA_TYPE_UINT16:
    case v1::DATA_TYPE_FLOAT16:
      return 2;
    case v1::DATA_TYPE_UINT32:
    case v1::DATA_TYPE_FLOAT32:
      return 4;
    default:
      damaged("an array of the unknown type " + std::to_string(type));
  }
}

struct Float16 {
  std::uint16_t bits;

  explicit operator double() const {
    int const exponent = (bits >> 10) & 31;
    int const fraction = bits & 1023;
    double magnitude = std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 0) magnitude = std::ldexp(fraction, -24);
    if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }
};

template <class Element>
std::vector<float> decode(std::span<std::byte const> data, v1::ArrayHeader const& header) {
  std::vector<float> values(data.size() / sizeof(Element));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Element element{};
    std::memcpy(&element, &data[i * sizeof(Element)], sizeof(Element));
    values[i] = static_cast<float>(header.offset() + header.scale() * static_cast<double>(element));
  }
  return values;
}

}  // namespace

std::size_t byte_size(v1::ArrayHeader const& header) {
  std::size_t bytes = element_size(header.data_type());
  for (int const length : header.shape()) {
    if (length < 1 || __builtin_mul_overflow(bytes, length, &bytes)) damaged("an impossible shape");
  }
  return bytes;
}

std::vector<float> Image::values() const {
  switch (header.array().data_type()) {
    case v1::DATA_TYPE_UINT8:
      return decode<std::uint8_t>(data, header.array());
    case v1::DATA_TYPE_UINT16:
      return decode<std::uint16_t>(data, header.array());
    case v1::DATA_TYPE_UINT32:
      return decode<std::uint32_t>(data, header.array());
    case v1::DATA_TYPE_FLOAT16:
      return decode<Float16>(data, header.array());
    default:
      return decode<float>(data, header.array());
  }
}

bool ImageJoiner::add(v1::ImageHeader const* header, std::string_view data) {
  if (header != nullptr) {
    if (awaited_ != 0) damaged("a new image before the end of the last");
    if (header->array().shape_size() != 2) damaged("an image that is not two-dimensional");
    awaited_ = byte_size(header->array());
    image_.header = *header;
    image_.data.clear();
    image_.data.reserve(awaited_);
  }
  if (data.empty()) return false;
  if (data.size() > awaited_) damaged("more data than its header announced");
  auto const bytes = std::as_bytes(std::span(data));
  image_.data.insert(image_.data.end(), bytes.begin(), bytes.end());
  awaited_ -= data.size();
  return awaited_ == 0;
}

}  // namespace halfturn::client
