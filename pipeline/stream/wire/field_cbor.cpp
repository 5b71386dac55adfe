// Reads CBOR into a `Field`. libcbor's own tree would copy the pixels, so only its lexer is used.

#include <cbor.h>
#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "pipeline/stream/wire/field_document.h"

namespace halfturn {
namespace {

using nlohmann::json;

constexpr std::uint64_t kSelfDescribed = 55799;

/// A scalar, a string, or the head of something that has content.
struct Token {
  enum class Kind { kUnread, kScalar, kText, kBytes, kArray, kMap, kTag, kBreak };

  Kind kind = Kind::kUnread;
  std::optional<std::uint64_t> number;  ///< A tag, or a length unless that is indefinite.
  Part content;
  json* scalar = nullptr;
};

using enum Token::Kind;

template <class Value>
void on_scalar(void* context, Value value) {
  auto& token = *static_cast<Token*>(context);
  token.kind = kScalar;
  if (std::isfinite(static_cast<double>(value))) *token.scalar = value;
}

/// The value is -1 - `magnitude`.
template <class Value>
void on_negative(void* context, Value magnitude) {
  if (std::cmp_greater(magnitude, std::numeric_limits<std::int64_t>::max())) {
    on_scalar(context, -static_cast<double>(magnitude));
  } else {
    on_scalar(context, -1 - static_cast<std::int64_t>(magnitude));
  }
}

template <Token::Kind Kind, class Size>
void on_string(void* context, cbor_data data, Size size) {
  auto& token = *static_cast<Token*>(context);
  token.kind = Kind;
  token.content = {reinterpret_cast<std::byte const*>(data), size};
}

template <Token::Kind Kind, class... Number>
void on_head(void* context, Number... number) {
  auto& token = *static_cast<Token*>(context);
  token.kind = Kind;
  token.number = std::optional<std::uint64_t>(number...);
}

cbor_callbacks make_callbacks() {
  cbor_callbacks on = cbor_empty_callbacks;
  on.uint8 = on_scalar;
  on.uint16 = on_scalar;
  on.uint32 = on_scalar;
  on.uint64 = on_scalar;
  on.float2 = on.float4 = on_scalar<float>;
  on.float8 = on_scalar;
  on.boolean = on_scalar;
  on.null = on.undefined = on_head<kScalar>;
  on.negint8 = on_negative;
  on.negint16 = on_negative;
  on.negint32 = on_negative;
  on.negint64 = on_negative;
  on.string = on_string<kText>;
  on.byte_string = on_string<kBytes>;
  on.array_start = on_head<kArray>;
  on.indef_array_start = on_head<kArray>;
  on.map_start = on_head<kMap>;
  on.indef_map_start = on_head<kMap>;
  on.tag = on_head<kTag>;
  on.indef_break = on_head<kBreak>;
  return on;
}

class Parser {
 public:
  Parser(Part part, std::vector<Part>& byte_strings) : part_(part), byte_strings_(byte_strings) {}

  json read_all() {
    json root = read_item(0);
    if (at_ != part_.size()) refuse("goes on after its end");
    if (!root.is_object()) refuse("is no map");
    return root;
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const {
    reject(DiscardReason::kMalformed, "the CBOR message {}, at byte {} of {}", fault, at_,
           part_.size());
  }

  Token next(json& scalar) {
    static cbor_callbacks const callbacks = make_callbacks();
    if (at_ == part_.size()) refuse("is cut off");
    if (++items_ > kMaxCborItems) refuse(fmt::format("has over {} items", kMaxCborItems));
    Token token{.scalar = &scalar};
    auto const result = cbor_stream_decode(reinterpret_cast<cbor_data>(part_.data()) + at_,
                                           part_.size() - at_, &callbacks, &token);
    if (result.status == CBOR_DECODER_NEDATA) refuse("is cut off");
    if (result.status != CBOR_DECODER_FINISHED) refuse("has an unknown item");
    if (token.kind == kUnread) refuse("has a string of indefinite length");
    at_ += result.read;
    return token;
  }

  /// Takes the break that ends a collection of indefinite length.
  bool has_more(Token const& head, std::uint64_t taken) {
    if (head.number) return taken < *head.number;
    if (at_ == part_.size() || part_[at_] != std::byte{0xFF}) return true;
    ++at_;
    return false;
  }

  json read_item(int depth) {
    if (depth > kMaxHeaderDepth) refuse(fmt::format("is over {} levels deep", kMaxHeaderDepth));
    json value;
    Token const token = next(value);
    if (token.kind == kBreak) refuse("has a stray break");
    if (token.kind == kText) {
      text_bytes_ += token.content.size();
      if (text_bytes_ > kMaxHeaderBytes) {
        refuse(fmt::format("has over {} bytes of text", kMaxHeaderBytes));
      }
      value = std::string(as_text(token.content));
    } else if (token.kind == kBytes) {
      value = json::binary({}, byte_strings_.size());
      byte_strings_.push_back(token.content);
    } else if (token.kind == kTag && token.number == kSelfDescribed) {
      value = read_item(depth + 1);
    } else if (token.kind == kTag) {
      value["tag"] = *token.number;
      value["value"] = read_item(depth + 1);
    } else if (token.kind == kArray) {
      value = json::array();
      while (has_more(token, value.size())) value.push_back(read_item(depth + 1));
    } else if (token.kind == kMap) {
      value = json::object();
      for (std::uint64_t taken = 0; has_more(token, taken); ++taken) {
        json const key = read_item(depth + 1);
        json member = read_item(depth + 1);
        if (key.is_string()) value[key.get<std::string>()] = std::move(member);
      }
    }
    return value;
  }

  Part part_;
  std::vector<Part>& byte_strings_;
  std::size_t at_ = 0;
  std::size_t items_ = 0;
  std::size_t text_bytes_ = 0;
};

}  // namespace

Field Field::from_cbor(Part part) {
  auto const document = std::make_shared<Document>();
  document->root = Parser(part, document->byte_strings).read_all();
  return {document, &document->root, ""};
}

}  // namespace halfturn
