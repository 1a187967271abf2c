#include <algorithm>
#include <tuple>

#include "ir/infer/rules.h"

namespace kiln::infer {
namespace {

// Operands may differ in type from each other and from the result.
Result WithResultType(const OpView& op, Dims dims, Tiling tiling = {}, int64_t last_depth = 0) {
  const ElementType lhs = op.operand(0).type(), rhs = op.operand(1).type();
  auto precedence = [](ElementType t) { return std::tuple(IsComplex(t), IsFloat(t), BitWidth(t)); };
  const ElementType higher = precedence(rhs) > precedence(lhs) ? rhs : lhs;
  const ElementType type = op.declared != nullptr ? op.declared->type() : higher;
  KILN_REQUIRE(IsComplex(type) || !IsComplex(higher), "a product of ", lhs, " and ", rhs,
               " cannot have type ", type);
  KILN_REQUIRE(tiling.tiled || tiling == Tiling{}, "it is grouped or packed, but not tiled");
  KILN_REQUIRE(tiling.depth_group > 0 && last_depth % tiling.depth_group == 0,
               "the depth_group is ", tiling.depth_group,
               " but the last dimension of depth has size ", last_depth);
  KILN_REQUIRE(tiling.scale_block == 0 ||
                   (tiling.scale_block > 0 && tiling.scale_block % tiling.depth_group == 0 &&
                    last_depth % tiling.scale_block == 0),
               "the scale_block is ", tiling.scale_block,
               ", which must hold whole groups and divide ", last_depth);
  return Shape(type, std::move(dims));
}

// The result leaves out the dimensions `rhs_group`.
absl::StatusOr<Dims> DotDims(const OpView& op, const DotAttrs& dot, const Dims& rhs_group = {}) {
  const Dims &lhs = op.operand(0).dims(), &rhs = op.operand(1).dims();
  const Dims lhs_taken = Join(dot.lhs_batch, dot.lhs_contracting);
  const Dims rhs_taken = Join(dot.rhs_batch, dot.rhs_contracting, rhs_group);
  KILN_RETURN_IF_ERROR(
      CheckDimensions("lhs batch and contracting dimensions", lhs_taken, lhs.size()));
  KILN_RETURN_IF_ERROR(
      CheckDimensions("rhs batch and contracting dimensions", rhs_taken, rhs.size()));
  const Dims batch = Pick(lhs, dot.lhs_batch), contracted = Pick(lhs, dot.lhs_contracting);
  KILN_REQUIRE(batch == Pick(rhs, dot.rhs_batch), "batch sizes differ: lhs ", batch, ", rhs ",
               Pick(rhs, dot.rhs_batch));
  KILN_REQUIRE(contracted == Pick(rhs, dot.rhs_contracting), "contracting sizes differ: lhs ",
               contracted, ", rhs ", Pick(rhs, dot.rhs_contracting));
  return Join(batch, Pick(lhs, Complement(lhs.size(), lhs_taken)),
              Pick(rhs, Complement(rhs.size(), rhs_taken)));
}

absl::Status CheckConvolutionDims(std::string_view what, int64_t first, int64_t second,
                                  const Dims& spatial, int64_t rank) {
  KILN_REQUIRE(std::ssize(spatial) + 2 == rank, what, " number ", std::ssize(spatial) + 2,
               " but the rank is ", rank);
  return CheckDimensions(what, Join(Dims{first, second}, spatial), rank);
}

absl::Status CheckGroups(const Shape& input, const Shape& kernel, const ConvolutionAttrs& c) {
  KILN_RETURN_IF_ERROR(CheckExtent("feature_group_count", c.feature_groups, 1));
  KILN_RETURN_IF_ERROR(CheckExtent("batch_group_count", c.batch_groups, 1));
  KILN_REQUIRE(c.feature_groups == 1 || c.batch_groups == 1, "feature_group_count ",
               c.feature_groups, " and batch_group_count ", c.batch_groups, " are both above 1");
  const int64_t features = input.dim(c.input_feature), groups = c.feature_groups * c.batch_groups;
  KILN_REQUIRE(features % c.feature_groups == 0 &&
                   features / c.feature_groups == kernel.dim(c.kernel_input_feature),
               "the input has ", features, " features but the kernel takes ", c.feature_groups,
               " groups of ", kernel.dim(c.kernel_input_feature));
  KILN_REQUIRE(input.dim(c.input_batch) % c.batch_groups == 0, "a batch of ",
               input.dim(c.input_batch), " does not divide into ", c.batch_groups, " groups");
  KILN_REQUIRE(kernel.dim(c.kernel_output_feature) % groups == 0,
               kernel.dim(c.kernel_output_feature), " output features do not divide into ", groups,
               " groups");
  return absl::OkStatus();
}

}  // namespace

Result Dot(const OpView& op) {
  const auto& dot = op.attrs<DotAttrs>();
  KILN_ASSIGN_OR_RETURN(Dims dims, DotDims(op, dot));
  const Dims& depth = dot.lhs_contracting;
  return WithResultType(op, std::move(dims), dot.tiling,
                        depth.empty() ? 1 : op.operand(0).dim(depth.back()));
}

Result RaggedDot(const OpView& op) {
  const auto& [dot, lhs_ragged, rhs_group] = op.attrs<RaggedDotAttrs>();
  const Shape &lhs = op.operand(0), &sizes = op.operand(2);
  KILN_ASSIGN_OR_RETURN(Dims dims, DotDims(op, dot, rhs_group));
  KILN_REQUIRE(lhs_ragged.size() == 1, "lhs_ragged_dims ", lhs_ragged, " must name one dimension");
  const int64_t ragged = lhs_ragged[0];
  KILN_RETURN_IF_ERROR(CheckDimension("the ragged dimension", ragged, lhs.rank()));
  KILN_REQUIRE(IsInteger(sizes.type()) && sizes.rank() > 0, "the group sizes are ", sizes,
               " but must be an array of integers");
  const int64_t groups = sizes.dims().back();

  const bool is_contracted = Contains(dot.lhs_contracting, ragged);
  const bool is_free = !is_contracted && !Contains(dot.lhs_batch, ragged);
  const Dims group_dims = Pick(op.operand(1).dims(), rhs_group);
  KILN_REQUIRE(group_dims == (is_free ? Dims{groups} : Dims{}), "rhs group dimensions of sizes ",
               group_dims, " do not suit ", groups, " groups along lhs dimension ", ragged);

  // The sizes may vary along the batch dimensions, and those of its own kind, before the ragged
  // one.
  const Dims free = Complement(lhs.rank(), Join(dot.lhs_batch, dot.lhs_contracting));
  Dims outer = Join(dot.lhs_batch, is_contracted ? dot.lhs_contracting : free);
  outer.erase(std::find(outer.begin(), outer.end(), ragged), outer.end());
  const Dims full = Join(Pick(lhs.dims(), outer), Dims{groups});
  KILN_REQUIRE(sizes.rank() == 1 || sizes.dims() == full, "the group sizes are ", sizes,
               " but must be a vector or have dimensions ", full);

  if (is_contracted) dims.insert(dims.begin(), groups);
  return WithResultType(op, std::move(dims));
}

Result ScaledDot(const OpView& op) {
  auto divides = [](int64_t a, int64_t b) { return a == b || (a > 0 && b % a == 0); };
  for (int64_t side : {0, 1}) {
    const Shape &x = op.operand(side), &scale = op.operand(side + 2);
    KILN_REQUIRE(scale.rank() == 0 || std::equal(scale.dims().begin(), scale.dims().end(),
                                                 x.dims().begin(), x.dims().end(), divides),
                 "the scale ", scale, " does not divide ", x, " into blocks");
  }
  return Dot(op);
}

Result Convolution(const OpView& op) {
  const Shape &input = op.operand(0), &kernel = op.operand(1);
  const auto& c = op.attrs<ConvolutionAttrs>();
  const int64_t rank = input.rank();
  KILN_REQUIRE(kernel.rank() == rank, "the input ", input, " and the kernel ", kernel,
               " differ in rank");
  KILN_RETURN_IF_ERROR(CheckConvolutionDims("the input's dimension labels", c.input_batch,
                                            c.input_feature, c.input_spatial, rank));
  KILN_RETURN_IF_ERROR(CheckConvolutionDims("the kernel's dimension labels", c.kernel_input_feature,
                                            c.kernel_output_feature, c.kernel_spatial, rank));
  KILN_RETURN_IF_ERROR(CheckConvolutionDims("the output's dimension labels", c.output_batch,
                                            c.output_feature, c.output_spatial, rank));
  KILN_RETURN_IF_ERROR(CheckGroups(input, kernel, c));
  KILN_ASSIGN_OR_RETURN(const Dims positions,
                        WindowPositions(Pick(input.dims(), c.input_spatial), c.window));

  Dims dims(rank);
  dims[c.output_batch] = input.dim(c.input_batch) / c.batch_groups;
  dims[c.output_feature] = kernel.dim(c.kernel_output_feature);
  for (size_t i = 0; i < positions.size(); ++i) {
    KILN_REQUIRE(c.window[i].size == kernel.dim(c.kernel_spatial[i]), "along spatial dimension ",
                 static_cast<int64_t>(i), " the window has size ", c.window[i].size,
                 " but the kernel ", kernel.dim(c.kernel_spatial[i]));
    dims[c.output_spatial[i]] = positions[i];
  }
  const auto last = std::ranges::find(c.input_spatial, rank - 1) - c.input_spatial.begin();
  return WithResultType(
      op, std::move(dims), c.tiling,
      last < std::ssize(c.window) ? c.window[last].size : kernel.dim(c.kernel_input_feature));
}

}  // namespace kiln::infer
