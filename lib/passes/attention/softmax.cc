#include "passes/attention/softmax.h"

#include <algorithm>
#include <limits>
#include <map>

#include "analysis/index_map.h"
#include "analysis/thresholds.h"
#include "ir/status.h"
#include "passes/match.h"

namespace kiln {
namespace {

using enum Opcode;

constexpr double kLowest = -std::numeric_limits<double>::infinity();

bool Passes(const HloInstruction& op) {
  return IsStaticView(op) || IsElementwise(op.opcode()) || op.is(kMask);
}

Index OperandIndex(const HloInstruction& op, int64_t operand, const Index& index,
                   const Affine& term) {
  if (op.is(kDot) || op.is(kReduce)) return TermOf(op, operand, index, term);
  if (op.operand(operand)->dims().empty()) return {};
  return IsStaticView(op) ? CasesAt(op, index, {}, nullptr)[0].reads[0].index : index;
}

// What an op reads through the ops that PathBetween passes, nearest first.
struct Inputs {
  std::vector<Path> paths;
  std::map<Op, Index> indices;
  // Those whose operands are listed too, and those of which several elements are read.
  std::set<Op> passed, read_at_several;

  Inputs(Op from, const Index& index) : paths{{from}}, indices{{from, index}} {
    for (size_t i = 0; i < paths.size() && std::ssize(paths) < kMostMaskOps; ++i) {
      const Op op = paths[i].end;
      if (!Passes(*op)) continue;
      passed.insert(op);
      for (int64_t operand = 0; operand < op->operand_count(); ++operand) {
        const Index next = OperandIndex(*op, operand, indices[op], 0);
        const auto [known, is_new] = indices.emplace(op->operand(operand), next);
        if (is_new) paths.emplace_back(Path(paths[i])).Take(operand);
        if (known->second != next) read_at_several.insert(known->first);
      }
    }
  }

  // Those that read `op`, and itself. Nothing if they may read several of its elements.
  std::optional<std::set<Op>> Above(Op op) const {
    std::set<Op> above;
    for (Ops pending = {op}; !pending.empty();) {
      const Op next = pending.back();
      pending.pop_back();
      if (!indices.contains(next) || !above.insert(next).second) continue;
      if (read_at_several.contains(next) || (next != op && !passed.contains(next)))
        return std::nullopt;
      pending = Join(std::move(pending), next->Users());
    }
    return above;
  }
};

// One element of an array, for any element of the root and any key.
struct Walk {
  Path path;
  Index index;
  // Of the masks that it has passed.
  std::set<Op> sizes;
  // The types that it has seen values rounded to.
  std::set<ElementType> roundings;

  Op op() const { return path.end; }
  bool Meets(const Walk& other) const { return op() == other.op() && index == other.index; }
};

class Reader {
 public:
  explicit Reader(Op root) : at_(context_.Variables(root->dims())) { softmax_.root = root; }

  absl::StatusOr<Softmax> Read() {
    const Walk root = {{softmax_.root}, at_};
    const bool divides_last = root.op()->is(kDivide);
    const Walk mix = divides_last ? Skip(Take(root, 0)) : root;
    if (!mix.op()->is(kDot) || Product(InnerDims(*mix.op())) < 2 || Product(root.op()->dims()) == 0)
      return absl::NotFoundError("");
    softmax_.key_count = Product(InnerDims(*mix.op()));
    key_ = context_.Variable(0, softmax_.key_count - 1);
    for (int side : {0, 1}) {
      softmax_.ops = {root.op()};
      if (divides_last) Skip(Take(root, 0));
      const Walk shares = Skip(Take(mix, side), 0);
      if (!divides_last && !shares.op()->is(kDivide)) continue;
      const Walk quotient = divides_last ? root : Walk{shares.path, shares.index};
      Walk exp = divides_last ? shares : Skip(Take(quotient, 0), 0);
      if (!exp.op()->is(kExp)) continue;
      softmax_.is_zero_without_keys = !divides_last && !shares.sizes.empty();
      exp.sizes.insert(shares.sizes.begin(), shares.sizes.end());
      KILN_RETURN_IF_ERROR(ReadFrom(exp, Skip(Take(quotient, 1))));
      if (!exp.roundings.empty() || shares.roundings.size() > 1 ||
          (divides_last && softmax_.rounds_shares()))
        return Unimplemented("it rounds before it divides");
      if (!shares.roundings.empty()) softmax_.share_type = *shares.roundings.begin();
      KILN_RETURN_IF_ERROR(ReadValues(mix, 1 - side, exp.index));
      return softmax_;
    }
    return absl::NotFoundError("");
  }

 private:
  Walk Take(Walk walk, int64_t operand) {
    softmax_.ops.insert(walk.op());
    walk.index = OperandIndex(*walk.op(), operand, walk.index, key_);
    walk.path.Take(operand);
    return walk;
  }

  bool EndsKeys(const Walk& walk, std::optional<double> fill) const {
    const Op op = walk.op();
    return fill && op->is(kMask) && op->operand_count() == 3 &&
           SplatValue(op->operand(2)) == fill && walk.index[op->attrs<IndexAttrs>().index] == key_;
  }

  // Past views, conversions of floats, and masks that end the keys with `fill`, but not past `end`.
  Walk Skip(Walk walk, std::optional<double> fill = {}, Op end = nullptr) {
    for (Op op = walk.op(); op != end; op = walk.op()) {
      if (EndsKeys(walk, fill)) {
        walk.sizes.insert(op->operand(1));
      } else if (op->is(kConvert) && IsFloat(op->type()) && IsFloat(op->operand(0)->type())) {
        if (!Widens(*op)) walk.roundings.insert(op->type());
      } else if (!IsStaticView(*op)) {
        break;
      }
      walk = Take(std::move(walk), 0);
    }
    return walk;
  }

  // Whether `reduce` combines `term` over all the keys that the sizes leave.
  bool Combines(const Walk& reduce, Opcode combiner, double neutral, const Walk& term) {
    const Op op = reduce.op();
    if (!op->is(kReduce) || !op->shape().is_array() || CombinerOpcode(*op->callee()) != combiner ||
        SplatValue(op->operand(1)) != neutral || Product(InnerDims(*op)) != softmax_.key_count ||
        DependsOn(reduce.index, key_))
      return false;
    const Walk read = Skip(Take({reduce.path, reduce.index}, 0), neutral, term.op());
    return read.Meets(term) && read.sizes == softmax_.sizes && read.roundings.empty();
  }

  absl::Status ReadFrom(const Walk& exp, const Walk& sum) {
    const Walk difference = Take({exp.path, exp.index}, 0);
    if (!difference.op()->is(kSubtract)) return absl::NotFoundError("");
    Walk scores = Take(difference, 0);
    while (IsStaticView(*scores.op()) ||
           (Widens(*scores.op()) && IsFloat(scores.op()->operand(0)->type())))
      scores = Take(scores, 0);
    const Inputs inputs(scores.op(), scores.index);
    const auto product = std::ranges::find_if(inputs.paths, [&](const Path& path) {
      return path.end->is(kDot) && DependsOn(inputs.indices.at(path.end), key_);
    });
    if (product == inputs.paths.end()) return absl::NotFoundError("");

    softmax_.sizes = exp.sizes;
    Walk maximum = Skip(Take(difference, 1));
    maximum.roundings.erase(scores.op()->type());
    const auto key_dim = std::ranges::find(scores.index, key_);
    const auto between = inputs.Above(product->end);
    if (!Combines(maximum, kMaximum, kLowest, scores) || !maximum.roundings.empty() ||
        !Combines(sum, kAdd, 0, exp) || sum.roundings.size() > 1 || key_dim == scores.index.end())
      return Unimplemented("its maximum and its sum are not plainly those of its keys");
    if (!between) return Unimplemented("a score depends on several products");
    if (!sum.roundings.empty()) softmax_.sum_type = *sum.roundings.begin();
    softmax_.ops.insert(between->begin(), between->end());
    softmax_.scores = scores.path;
    softmax_.key_dim = key_dim - scores.index.begin();
    softmax_.product = *product;
    const auto has_keys = [&](int64_t side) {
      return DependsOn(TermOf(*product->end, side, inputs.indices.at(product->end), 0), key_);
    };
    softmax_.key_side = has_keys(1) ? 1 : 0;
    if (has_keys(1 - softmax_.key_side)) return Unimplemented("each key has a query of its own");
    return absl::OkStatus();
  }

  absl::Status ReadValues(const Walk& mix, int side, const Index& of_shares) {
    Walk values = Take({mix.path, mix.index}, side);
    softmax_.values = values.path;
    for (Op op : softmax_.ops) {
      if (op != softmax_.root &&
          (op->IsRoot() || op == values.op() ||
           !std::ranges::all_of(op->Users(), [&](Op user) { return softmax_.ops.contains(user); })))
        return Unimplemented("its scores or its softmax have another use");
      if (op->type() == ElementType::kF64) return Unimplemented("it is in f64");
    }
    const std::set<Op> ops = softmax_.ops;
    const bool ends_alike = std::ranges::includes(Skip(values, 0).sizes, softmax_.sizes);
    softmax_.ops = ops;
    if (!ends_alike || !mix.roundings.empty() || !IsFloat(softmax_.product.end->type()))
      return Unimplemented("its dots are not plain");
    Dims widths = Sequence(0, std::ssize(at_));
    std::erase_if(widths,
                  [&](int64_t d) { return at_[d].is_constant() || DependsOn(of_shares, at_[d]); });
    if (widths.size() != 1) return Unimplemented("its values have no single width");
    softmax_.width_dim = widths[0];
    return absl::OkStatus();
  }

  AffineContext context_;
  const Index at_;
  Affine key_;
  Softmax softmax_;
};

}  // namespace

void Path::Take(int64_t operand) {
  links.push_back({end, operand});
  end = end->operand(operand);
}

Index Path::Follow(Index index, const Affine& term) const {
  for (const auto& [op, operand] : links) index = OperandIndex(*op, operand, index, term);
  return index;
}

std::optional<Path> PathBetween(Op from, Op to) {
  AffineContext context;
  const Inputs inputs(from, context.Variables(from->dims()));
  const auto path = std::ranges::find(inputs.paths, to, &Path::end);
  return path != inputs.paths.end() && inputs.Above(to) ? std::optional(*path) : std::nullopt;
}

bool DependsOn(const Affine& expression, const Affine& variable) {
  return !variable.is_constant() &&
         std::ranges::any_of(expression.terms(), [&](const Affine::Term& term) {
           return term.atom == variable.terms()[0].atom || DependsOn(term.atom->dividend, variable);
         });
}

bool DependsOn(const Index& index, const Affine& variable) {
  return std::ranges::any_of(index, [&](const Affine& i) { return DependsOn(i, variable); });
}

bool IsStaticView(const HloInstruction& op) {
  return op.is(kReshape) || op.is(kTranspose) || op.is(kBroadcast) || op.is(kSlice);
}

bool Widens(const HloInstruction& op) {
  return op.is(kConvert) && IsFloat(op.type()) &&
         BitWidth(op.type()) > BitWidth(op.operand(0)->type());
}

Index TermOf(const HloInstruction& op, int64_t operand, const Index& index, const Affine& term) {
  return CasesAt(op, index, Delinearize(term, InnerDims(op)), nullptr)[0].reads[operand].index;
}

absl::StatusOr<Softmax> ReadSoftmax(Op root) {
  if (!root->is(kDot) && !root->is(kDivide)) return absl::NotFoundError("");
  return Reader(root).Read();
}

}  // namespace kiln
