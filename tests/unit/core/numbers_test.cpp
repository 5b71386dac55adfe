#include <gtest/gtest.h>

#include <cmath>

#include "pipeline/compute/kernels/fourier/stored_complex.h"
#include "pipeline/compute/kernels/scalar_math.h"
#include "pipeline/core/error.h"
#include "pipeline/core/half.h"

namespace halfturn {
namespace {

double value_of(unsigned bits) {
  int const exponent = static_cast<int>(bits >> 10 & 31);
  double const fraction = bits & 1023;
  return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
}

TEST(PackedComplex, KeepsTwelveBitsOfTheLargerPartAtAnySize) {
  for (int exponent = -27; exponent < 35; ++exponent) {
    for (float const larger : {1.0f, -1.3217f, 1.9979f, 1.99999f, -1.99999f}) {
      for (float const share : {0.0f, 1e-3f, -0.618f, 1.0f}) {
        float const a = std::ldexp(larger, exponent);
        for (Complex const given : {Complex{a, share * a}, Complex{share * a, a}}) {
          Complex const back = PackedComplex::of(given).value();
          ASSERT_NEAR(back.re, given.re, 1.002 * std::abs(a) / 4096);
          ASSERT_NEAR(back.im, given.im, 1.002 * std::abs(a) / 4096);
        }
      }
    }
  }
  EXPECT_EQ(PackedComplex::of({0, 0}).value().re, 0);
}

TEST(Halves, EveryFiniteValueConvertsExactlyAndTiesGoToEven) {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    auto const value = static_cast<float>(value_of(bits));
    auto const tie = static_cast<float>((value_of(bits) + value_of(bits + 1)) / 2);
    ASSERT_EQ(to_float(Half{bits}), value);
    ASSERT_EQ(to_float(Half{static_cast<std::uint16_t>(bits | 0x8000)}), -value);
    ASSERT_EQ(to_half(-value).bits, bits | 0x8000);
    ASSERT_EQ(to_half(std::nextafter(tie, 0.0f)).bits, bits);
    ASSERT_EQ(to_half(tie).bits, bits + bits % 2);
    ASSERT_EQ(to_half(std::nextafter(tie, 1e9f)).bits, bits + 1);
  }
}

TEST(Halves, LargeValuesSaturateAndNanStaysNan) {
  EXPECT_EQ(to_float(to_half(1e9f)), 65504);
  EXPECT_EQ(to_float(to_half(-INFINITY)), -65504);
  EXPECT_TRUE(std::isnan(to_float(to_half(NAN))));
  EXPECT_EQ(to_float(Half{0x7C00}), INFINITY);
}

TEST(Logarithm, MatchesTheCLibrary) {
  EXPECT_EQ(log_of_positive(1), 0);
  for (int i = -14000; i <= 14000; ++i) {
    auto const value = static_cast<float>(std::exp(i * 1e-3));
    double const exact = std::log(double{value});
    ASSERT_NEAR(log_of_positive(value), exact, 2.4e-7 * std::abs(exact)) << value;
  }
}

TEST(Sizes, AreWrittenInBinaryUnits) {
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1.5 * (1 << 30)), "1.50 GiB");
}

}  // namespace
}  // namespace halfturn
