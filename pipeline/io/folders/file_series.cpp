#include "pipeline/io/folders/file_series.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "pipeline/core/words.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

constexpr char const* kDigits = "0123456789";
constexpr auto kNowhere = std::string::npos;

template <class T>
T value_of(std::string const& digits) {
  return leading_number<T>(digits).value_or(0);
}

/// A number in a name, as it is written.
struct Number {
  std::string signs;  ///< The dashes and plus signs before it. They may only separate.
  std::string whole;
  std::string fraction;  ///< After a point.

  std::string text() const { return signs + whole + (fraction.empty() ? "" : "." + fraction); }
};

struct Name {
  fs::path path;
  std::vector<Number> numbers;
  std::vector<std::string> texts;  ///< Around the numbers: one more than there are of those.
};

Name split_name(fs::path const& path) {
  Name name{.path = path};
  std::string const text = path;
  auto const digits_end = [&](std::size_t at) {
    return std::min(text.find_first_not_of(kDigits, at), text.size());
  };
  auto const point_at = [&](std::size_t at) {
    return at < text.size() && text[at] == '.' && digits_end(at + 1) > at + 1;
  };
  std::size_t start = 0;
  for (auto at = text.find_first_of(kDigits, text.rfind('/') + 1); at != kNowhere;
       at = text.find_first_of(kDigits, start)) {
    std::string const before = text.substr(start, at - start);
    std::size_t const signs = before.find_last_not_of("+-") + 1;
    name.texts.push_back(before.substr(0, signs));
    start = digits_end(at);
    Number number{before.substr(signs), text.substr(at, start - at)};
    // With a second point, it is a date or a time.
    if (point_at(start) && !point_at(digits_end(start + 1)) && before != ".") {
      number.fraction = text.substr(start + 1, digits_end(start + 1) - start - 1);
      start += number.fraction.size() + 1;
    }
    name.numbers.push_back(number);
  }
  name.texts.push_back(text.substr(start));
  return name;
}

/// A place in the names whose number varies, with its value in each.
struct Field {
  std::size_t place = 0;
  std::vector<double> values;
  std::vector<std::uint64_t> counts;  ///< The same, where all are whole and none is negative.
  std::size_t width = 0;              ///< In digits, where that is the same in all.
  std::vector<bool> negative;
};

Field read_field(std::vector<Name> const& names, std::size_t place) {
  Number const& first = names.front().numbers[place];
  std::string const& before = names.front().texts[place];
  Field field{.place = place, .width = first.whole.size()};
  auto const all = [&](auto const& holds) {
    return std::ranges::all_of(names, [&](Name const& name) { return holds(name.numbers[place]); });
  };
  // A dash that every name has is a separator, unless another one stands before it.
  bool const separated = before.ends_with('_') || before.ends_with(' ') || before.ends_with('=');
  std::size_t const separators =
      !separated && all([](Number const& one) { return one.signs.starts_with('-'); }) ? 1 : 0;
  // As in scan1.0001.tif.
  bool const after_point = all([&](Number const& one) { return one.whole == first.whole; }) &&
                           all([](Number const& one) { return !one.fraction.empty(); });
  bool whole = true;
  for (Name const& name : names) {
    Number const& number = name.numbers[place];
    std::string const& digits = after_point ? number.fraction : number.whole;
    bool const negative = number.signs.size() > separators && number.signs.ends_with('-');
    auto const size = value_of<double>(after_point ? digits : digits + "." + number.fraction);
    field.values.push_back(negative ? -size : size);
    field.negative.push_back(negative);
    field.counts.push_back(value_of<std::uint64_t>(digits));
    whole = whole && !negative && (after_point || number.fraction.empty());
    if (digits.size() != field.width) field.width = 0;
  }
  if (!whole) field.counts.clear();
  return field;
}

std::vector<Field> varying_fields(std::vector<Name> const& names) {
  std::vector<Field> fields;
  for (std::size_t place = 0; place < names.front().numbers.size(); ++place) {
    std::string const first = names.front().numbers[place].text();
    if (std::ranges::any_of(names,
                            [&](Name const& one) { return one.numbers[place].text() != first; })) {
      fields.push_back(read_field(names, place));
    }
  }
  return fields;
}

std::uint64_t step_of(std::vector<std::uint64_t> const& rising) {
  std::uint64_t step = 0;
  for (std::uint64_t const number : rising) step = std::gcd(step, number - rising.front());
  return std::max<std::uint64_t>(step, 1);
}

/// Written as HHMMSS, perhaps after the date.
bool is_clock(Field const& field) {
  auto const valid = [](std::uint64_t time) {
    return time % 100 < 60 && time / 100 % 100 < 60 && time / 10000 % 100 < 24;
  };
  if ((field.width != 6 && field.width != 12 && field.width != 14) || field.counts.empty()) {
    return false;
  }
  auto const [least, most] = std::ranges::minmax(field.counts);
  return most >= 100 && (least >= 10000 || most - least >= 100) &&
         std::ranges::all_of(field.counts, valid);
}

/// Whether a time such as 23-59-58 begins at the place `hours`, which may lie outside the names.
bool is_in_split_clock(std::vector<Name> const& names, std::size_t hours) {
  return hours < names.front().numbers.size() && hours + 2 < names.front().numbers.size() &&
         std::ranges::all_of(
             names,
             [&](Name const& name) {
               auto const below = [&](std::size_t place, int limit) {
                 std::string const& digits = name.numbers[place].whole;
                 return digits.size() == 2 && value_of<int>(digits) < limit;
               };
               return below(hours, 24) && below(hours + 1, 60) && below(hours + 2, 60);
             });
}

bool tells_time(std::vector<Name> const& names, Field const& field) {
  return is_clock(field) || is_in_split_clock(names, field.place - 1) ||
         is_in_split_clock(names, field.place - 2);
}

/// How many numbers a counter passes for each file: 1 where it rises by 1 and none is lost. Nothing
/// for a field that does not count.
std::optional<double> counting_rate(Field const& field) {
  std::vector<std::uint64_t> sorted = field.counts;
  std::ranges::sort(sorted);
  if (sorted.empty() || std::ranges::adjacent_find(sorted) != sorted.end()) return std::nullopt;
  std::uint64_t const step = step_of(sorted);
  std::uint64_t const last = (sorted.back() - sorted.front()) / step;
  if (last >= 2 * sorted.size()) return std::nullopt;
  // Frames are not lost at even intervals: such gaps come of rounding an angle or a time.
  double const rate = static_cast<double>(last) / static_cast<double>(sorted.size() - 1);
  bool rounded = last >= sorted.size() + 3;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    std::uint64_t const place = (sorted[i] - sorted.front()) / step;
    rounded = rounded && std::abs(static_cast<double>(place) - rate * static_cast<double>(i)) < 1;
  }
  return rounded ? std::nullopt : std::optional(rate * static_cast<double>(step));
}

/// Of two that count equally well, the one with more digits, and else the later.
Field const* find_counter(std::vector<Name> const& names, std::vector<Field> const& fields) {
  Field const* best = nullptr;
  double least = 0;
  for (Field const& field : fields) {
    auto const rate = tells_time(names, field) ? std::nullopt : counting_rate(field);
    if (!rate) continue;
    if (best == nullptr || *rate < least || (*rate == least && field.width >= best->width)) {
      best = &field;
      least = *rate;
    }
  }
  return best;
}

/// Whether they fill a half-turn or a turn, to within a few steps.
bool fills_a_scan(std::vector<double> const& angles) {
  auto const [least, most] = std::ranges::minmax(angles);
  double const slack = std::min(3.0 / static_cast<double>(angles.size()), 0.15) + 0.005;
  return least >= -361 && most <= 541 &&
         std::ranges::any_of(std::array{180.0, 360.0}, [&, span = most - least](double arc) {
           return std::abs(span - arc) <= slack * arc;
         });
}

/// With the next field as its fraction, where that can be one: 012_500, or 12p5.
std::vector<double> with_fraction(std::vector<Name> const& names, Field const& field,
                                  Field const* next) {
  std::vector<double> values = field.values;
  if (next == nullptr || next->place != field.place + 1 || next->counts.empty()) return values;
  std::string const& between = names.front().texts[next->place];
  bool const is_point = between == "p" || between == "," || between == "d";
  if (!is_point && (between.size() > 1 || next->width == 0)) return values;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].numbers[field.place].fraction.empty()) return field.values;
    auto const fraction = value_of<double>("0." + names[i].numbers[next->place].whole);
    values[i] += field.negative[i] ? -fraction : fraction;
  }
  return values;
}

/// For each name. Empty where no number seems to be an angle.
std::vector<double> find_angles(std::vector<Name> const& names, std::vector<Field> const& fields,
                                Field const* counter) {
  std::vector<double> unlabelled;
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    Field const* const next = field + 1 == fields.end() ? nullptr : &field[1];
    std::vector<double> values = with_fraction(names, *field, next == counter ? nullptr : next);
    std::vector<std::string> const& texts = names.front().texts;
    std::string const before = lower_case(trim(texts[field->place], "_= "));
    std::string const after =
        lower_case(trim(texts[field->place + (values == field->values ? 1 : 2)], "_ "));
    if (after.starts_with("deg") && (&*field != counter || fields.size() == 1)) return values;
    if (&*field == counter || tells_time(names, *field)) continue;
    auto const [least, most] = std::ranges::minmax(values);
    bool const labelled = before.ends_with("angle") || before.ends_with("theta") ||
                          before.ends_with("deg") || before.ends_with("omega");
    // Whole numbers beyond a turn may be tenths or hundredths of degrees.
    bool const sized = most - least >= 20 && (values != field->values || field->counts.empty());
    if (labelled && (sized || fills_a_scan(values))) return values;
    if (counting_rate(*field).value_or(2) < 2) continue;  // A second counter, such as the camera's.
    bool const crosses_zero = least < 0 && most > 0 && most - least >= 60 && most - least <= 361;
    if (unlabelled.empty() && (crosses_zero || fills_a_scan(values))) unlabelled = values;
  }
  return unlabelled;
}

/// Times of day that pass midnight, with no date before them, begin after their longest pause.
void begin_before_midnight(std::vector<Name> const& names, Field const& field,
                           std::vector<std::size_t>& order) {
  bool const split = is_in_split_clock(names, field.place);
  if (!split && (!is_clock(field) || field.width != 6)) return;
  auto const pause = std::ranges::adjacent_find(order, [&](std::size_t one, std::size_t next) {
    return field.values[next] - field.values[one] > (split ? 12 : 120000);
  });
  if (pause != order.end()) std::ranges::rotate(order, pause + 1);
}

FileSeries make_series(std::vector<Name> const& names) {
  std::vector<Field> const fields = varying_fields(names);
  Field const* const counter = find_counter(names, fields);
  std::vector<double> const angles = find_angles(names, fields, counter);
  bool const timed = !fields.empty() && (tells_time(names, fields.front()) ||
                                         is_in_split_clock(names, fields.front().place));
  std::vector<std::pair<std::vector<double>, std::vector<std::uint64_t>>> keys(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    auto& [values, counts] = keys[i];
    if (counter != nullptr) {
      counts.push_back(counter->counts[i]);
      continue;
    }
    if (!angles.empty() && !timed && fields.size() <= 2) values.push_back(angles[i]);
    for (Field const& field : fields) {
      values.push_back(field.values[i]);
      if (!field.counts.empty()) counts.push_back(field.counts[i]);  // Doubles lack the digits.
    }
  }
  std::vector<std::size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) -> auto const& { return keys[i]; });
  if (counter == nullptr && timed) begin_before_midnight(names, fields.front(), order);

  Name const& first = names.front();
  FileSeries series{.name = first.texts.front(),
                    .repeats = std::set(keys.begin(), keys.end()).size() < keys.size()};
  for (std::size_t place = 0; place < first.numbers.size(); ++place) {
    bool const varies = std::ranges::count(fields, place, &Field::place) > 0;
    series.name += (varies ? "*" : first.numbers[place].text()) + first.texts[place + 1];
  }
  for (std::size_t const i : order) {
    series.files.push_back(names[i].path);
    if (counter != nullptr) series.numbers.push_back(counter->counts[i]);
    if (!angles.empty()) series.angles_deg.push_back(angles[i]);
  }
  return series;
}

/// Names such as scan1_0000 and scan2_0000, whose counter starts again, are of several series.
void add_series_of(std::vector<Name> const& names, std::vector<FileSeries>& series) {
  std::vector<Field> const fields = varying_fields(names);
  std::map<double, std::vector<Name>> groups;
  if (fields.size() > 1 && find_counter(names, fields) == nullptr &&
      find_angles(names, fields, nullptr).empty() && !tells_time(names, fields[1]) &&
      !tells_time(names, fields.back())) {
    for (std::size_t i = 0; i < names.size(); ++i) groups[fields[0].values[i]].push_back(names[i]);
  }
  auto const counted = [](auto const& group) {
    std::vector<Field> const own = varying_fields(group.second);
    return group.second.size() > 3 && find_counter(group.second, own) != nullptr;
  };
  if (groups.size() < 2 || std::ranges::none_of(groups, counted)) {
    series.push_back(make_series(names));
    return;
  }
  for (auto const& [number, group] : groups) series.push_back(make_series(group));
}

}  // namespace

std::uint64_t FileSeries::step() const { return step_of(numbers); }

std::vector<FileSeries> group_into_series(std::vector<fs::path> const& files) {
  std::map<std::vector<std::string>, std::vector<Name>> groups;
  for (fs::path const& file : files) {
    Name name = split_name(file);
    groups[name.texts].push_back(name);
  }
  std::vector<FileSeries> series;
  for (auto const& [texts, names] : groups) add_series_of(names, series);
  return series;
}

bool is_unnumbered_first(fs::path const& file, FileSeries const& series) {
  std::string const& lone = file.native();
  std::string const& second = series.files.front().native();
  if (second.size() <= lone.size()) return false;
  std::size_t const extra = second.size() - lone.size();
  // The number goes before one of the name's points.
  for (auto at = lone.find('.'); at != kNowhere; at = lone.find('.', at + 1)) {
    if (lone != second.substr(0, at) + second.substr(at + extra)) continue;
    std::string_view number = trim(std::string_view(second).substr(at, extra), "_-@#. ()");
    number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
    if (number == "1" || number == "2") return true;
  }
  return false;
}

}  // namespace halfturn
