// Reshapes, which move no data unless they must.
#include <algorithm>

#include "ir/padded/padded.h"
#include "ir/sizes/builder.h"
#include "ir/sizes/limits.h"
#include "ir/status.h"

namespace kiln {
namespace {

using formula::Value;

SizeList Part(const SizeList& sizes, int64_t begin, int64_t end) {
  return {sizes.begin() + begin, sizes.begin() + end};
}

SizeList WithoutOnes(SizeList sizes) {
  std::erase(sizes, 1);
  return sizes;
}

// Whether the elements of such dimensions have no padding between them.
bool IsDense(const SizeList& sizes) {
  const SizeList rest = WithoutOnes(sizes);
  return rest.empty() || std::all_of(rest.begin() + 1, rest.end(),
                                     [](const Size& size) { return size.constant().has_value(); });
}

// The places, in both, between runs of dimensions that hold the same elements. They include the two
// ends.
std::vector<std::pair<int64_t, int64_t>> Seams(const SizeList& from, const SizeList& to) {
  const int64_t m = std::ssize(from), n = std::ssize(to);
  std::vector<std::pair<int64_t, int64_t>> seams = {{0, 0}};
  for (int64_t i = 1; i < m; ++i) {
    const Size before = Product(Part(from, 0, i)), after = Product(Part(from, i, m));
    for (int64_t j = seams.back().second + 1; j < n; ++j) {
      if (Product(Part(to, 0, j)) != before && Product(Part(to, j, n)) != after) continue;
      seams.emplace_back(i, j);
      break;
    }
  }
  seams.emplace_back(m, n);
  return seams;
}

}  // namespace

Size Product(const SizeList& sizes) {
  Size product = 1;
  for (auto size = sizes.begin(); size != sizes.end() && IsManageable(product); ++size)
    product = product * *size;
  return product;
}

Value SymbolicBuilder::Regroup(Value x, int64_t d, const SizeList& from, const SizeList& to) {
  const int64_t length = Product(BoundsOf(to)), held = x.dims()[d];
  if (WithoutOnes(from) == WithoutOnes(to) || (IsDense(from) && IsDense(to)) || length * held == 0)
    return length > held ? PadWithZeros(x, d, 0, length - held) : formula::Slice(x, d, 0, length);
  const auto sizes_of = [&](const SizeList& dims) {
    dynamic::Sizes sizes;
    for (int64_t i = 0; i < std::ssize(dims); ++i) {
      if (!dims[i].constant()) sizes[i] = scalars_.Emit(dims[i]);
    }
    return sizes;
  };
  const Value offsets =
      dynamic::RepackedOffsets(builder_, BoundsOf(from), sizes_of(from), BoundsOf(to), sizes_of(to))
          .first;
  Dims split = x.dims();
  split.erase(split.begin() + d);
  const Dims bounds = BoundsOf(from);
  split.insert(split.begin() + d, bounds.begin(), bounds.end());
  dynamic::Sizes needed;
  for (const auto& [i, size] : sizes_of(from)) needed[d + i] = size;
  x = formula::Reshape(dynamic::Cropped(formula::Reshape(x, split), needed), x.dims());
  return dynamic::Take(x, d, formula::Reshape(offsets, {length}));
}

Sized SymbolicBuilder::Unjoin(Sized x, int64_t dimension) {
  if (const auto gaps = x.joined.extract(dimension))
    x.value = Regroup(x.value, dimension, gaps.mapped(), {x.dims[dimension]});
  return x;
}

Sized SymbolicBuilder::Unjoin(Sized x) {
  while (!x.joined.empty()) x = Unjoin(x, x.joined.begin()->first);
  return x;
}

Sized SymbolicBuilder::Reshape(Sized x, const SizeList& dims) {
  if (!Admit(dims)) return {{&builder_}};
  SizeList from;
  for (int64_t d = 0; d < std::ssize(x.dims); ++d)
    from = Join(from, x.joined.contains(d) ? x.joined.at(d) : SizeList{x.dims[d]});
  if (!IsManageable(Product(from)) || !IsManageable(Product(dims)))
    return Fail(Unimplemented("its number of elements is too large an expression"));
  RequireEqual(Product(from), Product(dims));
  if (!status().ok()) return {{&builder_}};
  if (Product(BoundsOf(from)) == 0 || Product(BoundsOf(dims)) == 0)
    return {formula::Zeros(builder_, Shape(x.value.type(), BoundsOf(dims))), dims};

  // Dimensions of size 1 would make seams of their own.
  from = WithoutOnes(from);
  const SizeList to = WithoutOnes(dims);
  Dims places = Sequence(0, std::ssize(dims)), groups;
  std::erase_if(places, [&](int64_t d) { return dims[d] == 1; });
  const auto seams = Seams(from, to);
  for (size_t g = 1; g < seams.size(); ++g)
    groups.push_back(Product(BoundsOf(Part(from, seams[g - 1].first, seams[g].first))));

  Sized result = {formula::Reshape(x.value, groups), dims};
  const Op unmoved = result.value.op;
  for (int64_t g = 0; g < std::ssize(groups); ++g) {
    const SizeList old = Part(from, seams[g].first, seams[g + 1].first);
    const SizeList made = Part(to, seams[g].second, seams[g + 1].second);
    if (made.size() == 1 && !IsDense(old) && made[0] == Product(old) &&
        BoundOf(made[0]) == groups[g]) {
      result.joined[places[seams[g].second]] = old;
    } else {
      result.value = Regroup(result.value, g, old, made);
    }
  }
  result.value =
      formula::Reshape(result.value.op == unmoved ? x.value : result.value, BoundsOf(dims));
  return result;
}

}  // namespace kiln
