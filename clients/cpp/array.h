#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "halfturn/v1/common.pb.h"

namespace halfturn::client {

/// Throws `RpcError` for a header with an unknown type or an impossible shape.
std::size_t byte_size(v1::ArrayHeader const& header);

/// A slice, a frame or a sinogram.
struct Image {
  v1::ImageHeader header;
  std::vector<std::byte> data;  ///< Row-major, of the header's data type.

  int rows() const { return header.array().shape(0); }
  int columns() const { return header.array().shape(1); }

  /// The values that the elements stand for, whatever their type.
  std::vector<float> values() const;
};

/// Joins the responses of a stream into images.
class ImageJoiner {
 public:
  /// True once `image` is whole. Throws `RpcError` where the pieces do not fit their header.
  template <class Response>
  bool add(Response const& response) {
    return add(response.has_header() ? &response.header() : nullptr, response.data());
  }
  bool add(v1::ImageHeader const* header, std::string_view data);

  /// Its memory is reused for the next image, unless it is moved out.
  Image& image() { return image_; }

 private:
  Image image_;
  std::size_t awaited_ = 0;
};

}  // namespace halfturn::client
