#include <algorithm>
#include <numeric>
#include <set>

#include "absl/numeric/int128.h"
#include "ir/dims.h"
#include "ir/status.h"
#include "kiln/sizes.h"

namespace kiln {
namespace {

using Range = Size::Range;

// Arithmetic stops here. Those who rely on a size refuse one whose range is anywhere near.
constexpr int64_t kHuge = int64_t{1} << 62;
// How many atoms of a sum are looked into for its range. Each may double the work.
constexpr int kDeepestRange = 4;

int64_t Saturated(absl::int128 x) {
  return static_cast<int64_t>(std::clamp<absl::int128>(x, -kHuge, kHuge));
}
int64_t Plus(int64_t a, int64_t b) { return Saturated(absl::int128(a) + b); }
int64_t Times(int64_t a, int64_t b) { return Saturated(absl::int128(a) * b); }

Range Times(Range a, Range b) {
  const auto [least, most] = std::minmax({Times(a.least, b.least), Times(a.least, b.most),
                                          Times(a.most, b.least), Times(a.most, b.most)});
  return {least, most};
}

int64_t Compute(Size::Operation operation, int64_t a, int64_t b) {
  // clang-format off
  switch (operation) {
    case Size::Operation::kAdd:         return Plus(a, b);
    case Size::Operation::kMultiply:    return Times(a, b);
    case Size::Operation::kFloorDivide: return FloorDiv(a, std::max<int64_t>(b, 1));
    case Size::Operation::kMin:         return std::min(a, b);
    case Size::Operation::kMax:         return std::max(a, b);
  }
  // clang-format on
  KILN_UNREACHABLE();
}

}  // namespace

Size::Size(int64_t constant) {
  if (constant != 0) terms_[{}] = Saturated(constant);
}

Size::Size(Atom atom) {
  if (atom.range.least == atom.range.most) {
    *this = atom.range.least;
  } else {
    terms_[{{std::make_shared<const Atom>(std::move(atom))}}] = 1;
  }
}

Size Size::Symbol(std::string name, Range range) { return Size(Atom{std::move(name), range}); }

Size Size::Apply(Operation operation, const Size& a, const Size& b, Range range) {
  const bool divides = operation == Operation::kFloorDivide;
  if (!divides && b > a) return Apply(operation, b, a, range);
  const char* name = divides ? "floordiv(" : operation == Operation::kMin ? "min(" : "max(";
  return Size(Atom{Concat(name, a.ToString(), ", ", b.ToString(), ")"), range, operation, {a, b}});
}

Size operator+(const Size& a, const Size& b) {
  Size sum = a;
  for (const auto& [factors, coefficient] : b.terms_) {
    int64_t& total = sum.terms_[factors];
    total = Plus(total, coefficient);
    if (total == 0) sum.terms_.erase(factors);
  }
  return sum;
}

Size operator*(const Size& a, const Size& b) {
  Size product;
  for (const auto& [left, x] : a.terms_) {
    for (const auto& [right, y] : b.terms_) {
      auto factors = Join(left, right);
      std::ranges::sort(factors);
      int64_t& total = product.terms_[factors];
      total = Plus(total, Times(x, y));
      if (total == 0) product.terms_.erase(factors);
    }
  }
  return product;
}

Size FloorDiv(const Size& a, const Size& b) {
  const Range by = b.range();
  if (by.most <= 1) return a;
  Size whole, rest = a;
  if (const std::optional<int64_t> divisor = b.constant()) {
    rest = 0;
    for (const auto& [factors, coefficient] : a.terms_) {
      const int64_t quotient =
          factors.empty() || coefficient % *divisor == 0 ? FloorDiv(coefficient, *divisor) : 0;
      if (quotient != 0) whole.terms_[factors] = quotient;
      if (const int64_t left = coefficient - quotient * *divisor) rest.terms_[factors] = left;
    }
    if (rest.constant()) return whole;
    if (const int64_t common = std::gcd(rest.Divisor(), *divisor); common > 1)
      return whole + FloorDiv(FloorDiv(rest, common), *divisor / common);
    // floordiv(floordiv(x, c) + k, d) is floordiv(x + c*k, c*d).
    const auto& [last, coefficient] = *rest.terms_.rbegin();
    if (last.size() == 1 && coefficient == 1 &&
        last[0].atom->operation == Size::Operation::kFloorDivide) {
      const std::vector<Size>& inner = last[0].atom->operands;
      if (inner[1].constant())
        return whole + FloorDiv(inner[0] + (rest - Size(*last[0].atom)) * inner[1], inner[1] * b);
    }
  }
  const Range of = rest.range();
  const int64_t low = std::max<int64_t>(by.least, 1);
  const Range range = {std::min(FloorDiv(of.least, low), FloorDiv(of.least, by.most)),
                       std::max(FloorDiv(of.most, low), FloorDiv(of.most, by.most))};
  return whole + Size::Apply(Size::Operation::kFloorDivide, rest, b, range);
}

Size Min(const Size& a, const Size& b) {
  const Range gap = (a - b).range(), x = a.range(), y = b.range();
  if (gap.most <= 0 || gap.least >= 0) return gap.most <= 0 ? a : b;
  return Size::Apply(Size::Operation::kMin, a, b,
                     {std::min(x.least, y.least), std::min(x.most, y.most)});
}

Size Max(const Size& a, const Size& b) {
  const Range gap = (a - b).range(), x = a.range(), y = b.range();
  if (gap.most <= 0 || gap.least >= 0) return gap.most <= 0 ? b : a;
  return Size::Apply(Size::Operation::kMax, a, b,
                     {std::max(x.least, y.least), std::max(x.most, y.most)});
}

std::optional<int64_t> Size::constant() const {
  if (terms_.empty()) return 0;
  return terms_.rbegin()->first.empty() ? std::optional(terms_.begin()->second) : std::nullopt;
}

Range Size::range() const { return RangeWithin(kDeepestRange); }

// Adding up the terms' ranges forgets that they move together, as in n - 2*floordiv(n, 2). So the
// largest atom that is a term by itself is also replaced by what it stands for. Before that, a
// factor of several terms is taken out of them, as in b*s - b.
Range Size::RangeWithin(int depth) const {
  Range sum;
  const Atom* atom = nullptr;
  int64_t times = 0;
  for (const auto& [factors, coefficient] : terms_) {
    Range product = {coefficient, coefficient};
    for (const Factor& factor : factors) product = Times(product, factor.atom->range);
    sum = {Plus(sum.least, product.least), Plus(sum.most, product.most)};
    const Atom* alone = factors.size() == 1 ? factors[0].atom.get() : nullptr;
    if (alone && !alone->operands.empty() && (!atom || alone->text.size() > atom->text.size()))
      std::tie(atom, times) = std::pair(alone, coefficient);
  }
  if (depth == 0 || terms_.size() - terms_.count({}) < 2) return sum;

  const auto by_degree = [](const auto& term) { return term.first.size(); };
  for (const Factor& factor : std::ranges::max_element(terms_, {}, by_degree)->first) {
    Size quotient, others;
    for (const auto& [factors, coefficient] : terms_) {
      std::vector<Factor> left = factors;
      const auto place = std::ranges::find(left, factor);
      Size& part = place == left.end() ? others : quotient;
      if (place != left.end()) left.erase(place);
      part.terms_[left] = coefficient;
    }
    if (quotient.terms_.size() < 2 || sum.least < -kHuge / 2 || sum.most > kHuge / 2) continue;
    // It is linear in the factor, and so is most and least at the ends of that.
    const Range a = (others + quotient * factor.atom->range.least).RangeWithin(depth - 1);
    const Range b = (others + quotient * factor.atom->range.most).RangeWithin(depth - 1);
    sum = {std::max(sum.least, std::min(a.least, b.least)),
           std::min(sum.most, std::max(a.most, b.most))};
    break;
  }
  if (atom == nullptr) return sum;

  const Size rest = *this - Size(*atom) * times;
  Range closer = sum;
  if (atom->operation != Operation::kFloorDivide) {
    const Range a = (rest + atom->operands[0] * times).RangeWithin(depth - 1);
    const Range b = (rest + atom->operands[1] * times).RangeWithin(depth - 1);
    const auto pick =
        (atom->operation == Operation::kMin) == (times > 0) ? Operation::kMin : Operation::kMax;
    closer = {Compute(pick, a.least, b.least), Compute(pick, a.most, b.most)};
  } else if (const std::optional<int64_t> divisor = atom->operands[1].constant()) {
    const Range scaled = (rest * *divisor + atom->operands[0] * times).RangeWithin(depth - 1);
    const Range lost = Times(Range{0, *divisor - 1}, {times, times});
    if (scaled.least > -kHuge / 2 && scaled.most < kHuge / 2)
      closer = {CeilDiv(scaled.least - lost.most, *divisor),
                FloorDiv(scaled.most - lost.least, *divisor)};
  }
  return {std::max(sum.least, closer.least), std::min(sum.most, closer.most)};
}

int64_t Size::Divisor() const {
  int64_t divisor = 0;
  for (const auto& [factors, coefficient] : terms_) divisor = std::gcd(divisor, coefficient);
  return divisor;
}

std::vector<Size> Size::Symbols() const {
  std::set<Size> all;
  for (const auto& [factors, coefficient] : terms_) {
    for (const Factor& factor : factors) {
      if (factor.atom->operands.empty()) all.insert(Size(*factor.atom));
      for (const Size& operand : factor.atom->operands) {
        for (const Size& symbol : operand.Symbols()) all.insert(symbol);
      }
    }
  }
  return {all.begin(), all.end()};
}

int64_t Size::At(const std::map<std::string, int64_t>& values) const {
  return Fold<int64_t>(
      std::identity(), [&](const std::string& name) { return values.at(name); }, Compute);
}

std::string Size::ToString() const {
  std::string text;
  const auto append = [&](const std::vector<Factor>& factors, int64_t coefficient) {
    text += coefficient < 0 ? (text.empty() ? "-" : " - ") : text.empty() ? "" : " + ";
    std::string term = std::abs(coefficient) == 1 ? "" : Concat(std::abs(coefficient));
    for (const Factor& factor : factors) term += (term.empty() ? "" : "*") + factor.atom->text;
    text += term.empty() ? "1" : term;
  };
  for (const auto& [factors, coefficient] : terms_) {
    if (!factors.empty()) append(factors, coefficient);
  }
  if (terms_.contains({})) append({}, terms_.at({}));
  return text.empty() ? "0" : text;
}

}  // namespace kiln
