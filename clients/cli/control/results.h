#pragma once

// What `slice` and `volume` share.

#include "clients/cli/command.h"
#include "halfturn/v1/common.pb.h"

namespace halfturn::cli {

/// `--dtype`, `--snapshot`, `--half-turn` and `--server`.
Options result_options();

/// Puts `--snapshot` and `--half-turn` in a request.
template <class Request>
void read_source(Arguments const& arguments, Request& request) {
  if (arguments.has("--snapshot")) request.set_snapshot(arguments.text("--snapshot"));
  if (arguments.has("--half-turn")) request.set_half_turn(arguments.large_integer("--half-turn"));
}

/// Unspecified without `--dtype`.
v1::DataType read_data_type(Arguments const& arguments);

/// Says what was written and from what, and warns where the views do not cover a half-turn.
void print_result(std::string const& path, v1::ArrayHeader const& array,
                  v1::Provenance const& provenance);

}  // namespace halfturn::cli
