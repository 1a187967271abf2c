#include "analysis/affine.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/dims.h"

namespace kiln {

Affine::Affine(const Atom* atom) : Affine({{atom, 1}}, 0) {}

Affine::Affine(std::vector<Term> terms, int64_t constant)
    : terms_(std::move(terms)), constant_(constant), min_(constant), max_(constant) {
  for (const auto& [atom, factor] : terms_) {
    min_ += factor * (factor > 0 ? atom->min : atom->max);
    max_ += factor * (factor > 0 ? atom->max : atom->min);
  }
}

Affine Affine::Within(int64_t min, int64_t max) const {
  Affine bounded = *this;
  bounded.min_ = std::max(min_, min);
  bounded.max_ = std::min(max_, max);
  return bounded.min_ == bounded.max_ ? Affine(bounded.min_) : bounded;
}

int Affine::lanes() const {
  int lanes = 1;
  for (const Term& term : terms_) lanes = std::max(lanes, term.atom->lanes);
  return lanes;
}

Affine Affine::Varying() const {
  std::vector<Term> varying = terms_;
  std::erase_if(varying, [](const Term& term) { return term.atom->lanes == 1; });
  return {std::move(varying), 0};
}

Affine Affine::Uniform() const {
  std::vector<Term> uniform = terms_;
  std::erase_if(uniform, [](const Term& term) { return term.atom->lanes > 1; });
  return {std::move(uniform), constant_};
}

std::optional<int64_t> Affine::InLane(int lane) const {
  int64_t sum = constant_;
  for (const auto& [atom, factor] : terms_) {
    if (atom->kind == Atom::Kind::kVariable) return std::nullopt;
    std::optional<int64_t> value =
        atom->kind == Atom::Kind::kLane ? lane : atom->dividend.InLane(lane);
    if (!value) return std::nullopt;
    sum += factor * FloorDiv(*value, atom->divisor);
  }
  return sum;
}

std::optional<Dims> Affine::LaneValues() const {
  Dims values(lanes());
  for (int lane = 0; lane < values.size(); ++lane) {
    std::optional<int64_t> value = InLane(lane);
    if (!value) return std::nullopt;
    values[lane] = *value;
  }
  return values;
}

int Affine::QuotientCount() const {
  return std::count_if(terms_.begin(), terms_.end(),
                       [](const Term& term) { return term.atom->kind == Atom::Kind::kQuotient; });
}

int64_t Affine::FactorOf(const Affine& variable) const {
  for (const auto& [atom, factor] : terms_) {
    if (!variable.is_constant() && atom == variable.terms_[0].atom) return factor;
  }
  return 0;
}

void Affine::AppendKey(Dims& key) const {
  key.insert(key.end(), {constant_, static_cast<int64_t>(terms_.size())});
  for (const auto& [atom, factor] : terms_) key.insert(key.end(), {atom->id, factor});
}

Affine operator+(const Affine& a, const Affine& b) {
  std::vector<Affine::Term> sum;
  sum.reserve(a.terms_.size() + b.terms_.size());
  auto next = b.terms_.begin();
  for (Affine::Term term : a.terms_) {
    while (next != b.terms_.end() && next->atom->id < term.atom->id) sum.push_back(*next++);
    if (next != b.terms_.end() && next->atom == term.atom) term.factor += next++->factor;
    if (term.factor != 0) sum.push_back(term);
  }
  sum.insert(sum.end(), next, b.terms_.end());
  return Affine(std::move(sum), a.constant_ + b.constant_).Within(a.min_ + b.min_, a.max_ + b.max_);
}

Affine operator*(const Affine& a, int64_t factor) {
  if (factor == 0) return 0;
  Affine product = a;
  for (Affine::Term& term : product.terms_) term.factor *= factor;
  product.constant_ *= factor;
  product.min_ = factor * (factor > 0 ? a.min_ : a.max_);
  product.max_ = factor * (factor > 0 ? a.max_ : a.min_);
  return product;
}

std::pair<Affine, Affine> Affine::Split(int64_t divisor) const {
  std::vector<Term> whole, rest;
  for (const auto& [atom, factor] : terms_) {
    if (factor % divisor == 0) {
      whole.push_back({atom, factor / divisor});
    } else {
      rest.push_back({atom, factor});
    }
  }
  return {Affine(std::move(whole), FloorDiv(constant_, divisor)),
          Affine(std::move(rest), FloorMod(constant_, divisor))};
}

Affine operator/(const Affine& a, int64_t divisor) {
  if (divisor == 1) return a;
  const int64_t min = FloorDiv(a.min_, divisor), max = FloorDiv(a.max_, divisor);
  if (min == max) return min;
  auto [whole, rest] = a.Split(divisor);
  if (!whole.is_constant() || whole.constant_ != 0)
    return (whole + rest / divisor).Within(min, max);

  // (g * p + r) / (g * c) is p / c if 0 <= r < g. This is what takes the lane out of a quotient.
  for (const Affine::Term& term : a.terms_) {
    const int64_t common = std::gcd(term.factor, divisor);
    if (common == 1) continue;
    auto [high, low] = a.Split(common);
    const int64_t carry = FloorDiv(low.min_, common);
    if (carry == FloorDiv(low.max_, common)) {
      return ((high + carry) / (divisor / common)).Within(min, max);
    }
  }
  // (x / b + r) / c is (x + b * r) / (b * c).
  for (const auto& [atom, factor] : a.terms_) {
    if (atom->kind != Atom::Kind::kQuotient || factor != 1 || a.QuotientCount() > 1) continue;
    const Affine dividend = atom->dividend + (a - Affine(atom)) * atom->divisor;
    return (dividend / (atom->divisor * divisor)).Within(min, max);
  }
  // The atom is shared, so its bounds come from its terms alone.
  return a.terms_[0]
      .atom->context->Quotient(Affine(a.terms_, a.constant_), divisor)
      .Within(min, max);
}

Affine operator%(const Affine& a, int64_t divisor) {
  return (a - a / divisor * divisor).Within(0, divisor - 1);
}

const Atom* AffineContext::Add(Atom atom) {
  atom.context = this;
  atom.id = static_cast<int64_t>(atoms_.size());
  if (atom.kind == Atom::Kind::kVariable) atom.depth = atom.id;
  return &atoms_.emplace_back(std::move(atom));
}

Affine AffineContext::Variable(int64_t min, int64_t max, int lanes) {
  if (min == max) return min;
  return Affine(Add({.kind = Atom::Kind::kVariable, .min = min, .max = max, .lanes = lanes}));
}

std::vector<Affine> AffineContext::Variables(const Dims& sizes) {
  std::vector<Affine> variables;
  for (int64_t size : sizes) variables.push_back(Variable(0, size - 1));
  return variables;
}

Affine AffineContext::Lane(int lanes) {
  if (lanes == 1) return 0;
  const Atom*& atom = interned_[{lanes}];
  if (atom == nullptr) atom = Add({.kind = Atom::Kind::kLane, .max = lanes - 1, .lanes = lanes});
  return Affine(atom);
}

Affine AffineContext::Quotient(const Affine& dividend, int64_t divisor) {
  Dims key = {divisor};
  dividend.AppendKey(key);
  const Atom*& atom = interned_[key];
  if (atom == nullptr) {
    int64_t depth = 0;
    for (const Affine::Term& term : dividend.terms()) depth = std::max(depth, term.atom->depth);
    atom = Add({.kind = Atom::Kind::kQuotient,
                .depth = depth,
                .min = FloorDiv(dividend.min(), divisor),
                .max = FloorDiv(dividend.max(), divisor),
                .lanes = dividend.lanes(),
                .dividend = dividend,
                .divisor = divisor});
  }
  return Affine(atom);
}

bool IsContiguous(const Affine& offset) {
  const Affine varying = offset.Varying();
  return varying.terms().size() == 1 && varying.terms()[0].factor == 1 &&
         varying.terms()[0].atom->kind == Atom::Kind::kLane;
}

int Lanes(const Index& index) {
  int lanes = 1;
  for (const Affine& position : index) lanes = std::max(lanes, position.lanes());
  return lanes;
}

Dims KeyOf(const Index& index) {
  Dims key;
  for (const Affine& position : index) position.AppendKey(key);
  return key;
}

Affine Linearize(const Index& index, const Dims& dims) {
  Affine offset;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != 1) offset = offset * dims[i] + index[i];
  }
  return offset;
}

Index Delinearize(const Affine& offset, const Dims& dims) {
  Index index(dims.size());
  const int64_t count = Product(dims);
  int64_t stride = count;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    const bool outermost = stride == count;
    stride /= dims[i];
    index[i] = outermost ? offset / stride : offset / stride % dims[i];
  }
  return index;
}

// Works on the smallest runs of dimensions with equal products, so that a position which a mask
// keeps in range, and its bounds do not, spoils no other run.
Index Reshape(const Index& index, const Dims& from, const Dims& to) {
  Index result;
  for (size_t i = 0; i < from.size();) {
    Affine offset;
    Dims run;
    int64_t taken = 1, given = 1;
    do {
      if (taken <= given) {
        if (from[i] != 1) offset = offset * from[i] + index[i];
        taken *= from[i++];
      } else {
        run.push_back(to[result.size() + run.size()]);
        given *= run.back();
      }
    } while (taken != given);
    result = Join(std::move(result), Delinearize(offset, run));
  }
  result.resize(to.size());
  return result;
}

}  // namespace kiln
