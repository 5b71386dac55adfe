// Runs a fuzz target: under libFuzzer, or else on a fixed series of mutations of its seeds.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>

#include "tests/fuzz/harness.h"

#if HALFTURN_LIBFUZZER

/// Writes the seeds to the folder that scripts/fuzz names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  char const* const folder = std::getenv("HALFTURN_FUZZ_CORPUS");
  if (folder == nullptr) return 0;
  int index = 0;
  for (std::string const& seed : halfturn::fuzz::seeds()) {
    std::ofstream(folder + ("/seed-" + std::to_string(index++)), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  halfturn::fuzz::check({reinterpret_cast<char const*>(data), size});
  return 0;
}

#else

namespace halfturn::fuzz {
namespace {

constexpr int kMutations = 5000;

void mutate(std::string& input, std::mt19937_64& random) {
  constexpr std::string_view kNotable{"\0\x01\x7f\x80\xff-.09eE\"[]{},:\n", 19};
  std::size_t const place = random() % (input.size() + 1);
  std::size_t const length = 1 + random() % 4;
  char const notable = kNotable[random() % kNotable.size()];
  switch (random() % 8) {
    case 0:
      input.resize(place);
      break;
    case 1:
      input.erase(place, length);
      break;
    case 2:
      input.insert(place, input.substr(random() % (input.size() + 1), 4 * length));
      break;
    case 3:
    case 4:
      input.replace(place, length, length, notable);
      break;
    default:
      input.replace(place, 1, 1, static_cast<char>(random()));
  }
}

int run() {
  std::vector<std::string> const valid = seeds();
  require(!valid.empty(), "there are seeds");
  for (std::string const& seed : valid) require(check(seed), "every seed is accepted");
  std::mt19937_64 random(1);
  int refused = 0;
  for (int i = 0; i < kMutations; ++i) {
    std::string input = valid[i % valid.size()];
    for (auto edits = 1 + random() % 3; edits > 0; --edits) mutate(input, random);
    refused += check(input) ? 0 : 1;
  }
  std::printf("%d mutations of %zu seeds, %d refused\n", kMutations, valid.size(), refused);
  require(refused > 0, "some mutations are refused");
  return 0;
}

}  // namespace
}  // namespace halfturn::fuzz

int main() try { return halfturn::fuzz::run(); } catch (std::exception const& error) {
  std::fprintf(stderr, "FAILED: %s\n", error.what());
  return 1;
}

#endif
