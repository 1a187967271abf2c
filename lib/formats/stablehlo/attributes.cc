#include "formats/stablehlo/attributes.h"

#include <algorithm>

#include "ir/dims.h"
#include "ir/status.h"

namespace kiln::stablehlo {
namespace {

using enum Opcode;

class Describer {
 public:
  Describer(Opcode opcode, const std::vector<Shape>& operands, AttributeVisitor& visitor)
      : opcode_(opcode), operands_(operands), v_(visitor) {}

  const absl::Status& status() const { return status_; }

  template <typename Other>
  void operator()(Other&) {}

  void operator()(IndexAttrs& a) {
    if (opcode_ == kIota) return v_.Integer({"iota_dimension", "dim"}, a.index);
    if (opcode_ == kGetTupleElement) return v_.Integer({"index", "0"}, a.index, "i32");
    v_.Integer({"dimension", "dim"}, a.index);
  }

  void operator()(DimsAttrs& a) {
    v_.Integers(opcode_ == kBroadcast      ? Key("broadcast_dimensions", "dims")
                : opcode_ == kTranspose    ? Key("permutation", "dims")
                : opcode_ == kDynamicSlice ? Key("slice_sizes", "sizes")
                                           : Key("dimensions", "dims"),
                a.dims);
  }

  void operator()(CompareAttrs& a) {
    Choose({"comparison_direction", "0"}, "comparison_direction",
           {"EQ", "NE", "LT", "LE", "GT", "GE"}, a.direction);
    int type = a.total_order ? 1 : 0;
    v_.Choice({"compare_type", "1"}, "comparison_type",
              {"NOTYPE", "TOTALORDER", "FLOAT", "SIGNED", "UNSIGNED", "WEAKORDER"}, type);
    a.total_order = type == 1;
  }

  void operator()(SliceAttrs& a) {
    v_.Integers("start_indices", a.starts);
    v_.Integers("limit_indices", a.limits);
    v_.Integers("strides", a.strides);
  }

  void operator()(PadAttrs& a) {
    a.padding.resize(Rank(0));
    Column({"edge_padding_low", "low"}, a.padding, &Padding::low);
    Column({"edge_padding_high", "high"}, a.padding, &Padding::high);
    Column({"interior_padding", "interior"}, a.padding, &Padding::interior);
  }

  void operator()(WindowAttrs& a) {
    a.window.resize(Rank(0));
    Column("window_dimensions", a.window, &WindowDim::size);
    Column("window_strides", a.window, &WindowDim::stride);
    WindowPadding(a.window);
    if (opcode_ == kSelectAndScatter) return;
    Column("base_dilations", a.window, &WindowDim::base_dilation);
    Column("window_dilations", a.window, &WindowDim::window_dilation);
  }

  void operator()(DotAttrs& a) {
    v_.Record("dot_dimension_numbers", "dot", [&] { DotDimensions(a); });
  }

  void operator()(ConvolutionAttrs& a) {
    ConvolutionLabels(a);
    a.window.resize(a.kernel_spatial.size());
    for (size_t i = 0; i < a.window.size() && status_.ok(); ++i)
      a.window[i].size = operands_[1].dim(a.kernel_spatial[i]);
    Column({"window_strides", "stride"}, a.window, &WindowDim::stride);
    WindowPadding(a.window);
    Column({"lhs_dilation", "lhs_dilate"}, a.window, &WindowDim::base_dilation);
    Column({"rhs_dilation", "rhs_dilate"}, a.window, &WindowDim::window_dilation);
    Column({"window_reversal", "reverse"}, a.window, &WindowDim::reversed, "i1");
    v_.Integer("feature_group_count", a.feature_groups);
    v_.Integer("batch_group_count", a.batch_groups);
  }

  void operator()(GatherAttrs& a) {
    v_.Record("dimension_numbers", "gather", [&] {
      v_.Integers("offset_dims", a.offset_dims);
      v_.Integers("collapsed_slice_dims", a.collapsed_slice_dims);
      v_.Integers("operand_batching_dims", a.operand_batching_dims);
      v_.Integers("start_indices_batching_dims", a.indices_batching_dims);
      v_.Integers("start_index_map", a.start_index_map);
      v_.Integer("index_vector_dim", a.index_vector_dim);
    });
    v_.Integers("slice_sizes", a.slice_sizes);
    v_.Flag("indices_are_sorted", a.indices_are_sorted);
  }

  void operator()(ScatterAttrs& a) {
    v_.Record("scatter_dimension_numbers", "scatter", [&] {
      v_.Integers("update_window_dims", a.update_window_dims);
      v_.Integers("inserted_window_dims", a.inserted_window_dims);
      v_.Integers("input_batching_dims", a.operand_batching_dims);
      v_.Integers("scatter_indices_batching_dims", a.indices_batching_dims);
      v_.Integers("scatter_dims_to_operand_dims", a.scatter_dims_to_operand_dims);
      v_.Integer("index_vector_dim", a.index_vector_dim);
    });
    v_.Flag("indices_are_sorted", a.indices_are_sorted);
    v_.Flag("unique_indices", a.unique_indices);
  }

  void operator()(ReducePrecisionAttrs& a) {
    for (auto [key, bits] :
         {std::pair("exponent_bits", &a.exponent_bits), {"mantissa_bits", &a.mantissa_bits}}) {
      int64_t wide = *bits;
      v_.Integer(key, wide, "i32");
      *bits = static_cast<int>(std::clamp<int64_t>(wide, -1, 1 << 20));
    }
  }

  void operator()(SortAttrs& a) {
    v_.Integer("dimension", a.dimension);
    if (a.dimension < 0) a.dimension += Rank(0);
    v_.Flag("is_stable", a.is_stable);
  }

  void operator()(TopKAttrs& a) {
    v_.Integer("k", a.k);
    v_.Flag("largest", a.largest);
  }

  void operator()(BatchNormAttrs& a) {
    v_.Float("epsilon", a.epsilon);
    v_.Integer("feature_index", a.feature_index);
  }

  void operator()(FftAttrs& a) {
    Choose({"fft_type", "type"}, "fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"}, a.kind);
    v_.Integers({"fft_length", "length"}, a.lengths);
  }

  void operator()(CholeskyAttrs& a) { v_.Flag("lower", a.lower); }

  void operator()(TriangularSolveAttrs& a) {
    v_.Flag("left_side", a.left_side);
    v_.Flag("lower", a.lower);
    v_.Flag("unit_diagonal", a.unit_diagonal);
    Choose("transpose_a", "transpose", {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}, a.transpose_a);
  }

  void operator()(RngAttrs& a) {
    Choose({"rng_distribution", "distribution"}, "rng_distribution", {"UNIFORM", "NORMAL"},
           a.distribution);
  }

  void operator()(RngBitGeneratorAttrs& a) {
    Choose({"rng_algorithm", "algorithm"}, "rng_algorithm", {"DEFAULT", "THREE_FRY", "PHILOX"},
           a.algorithm);
  }

  void operator()(RaggedDotAttrs& a) {
    v_.Record("ragged_dot_dimension_numbers", "ragged_dot", [&] {
      DotDimensions(a.dot);
      v_.Integers("lhs_ragged_dimensions", a.lhs_ragged);
      v_.Integers("rhs_group_dimensions", a.rhs_group);
    });
  }

  // Only ever read.
  void operator()(ScanAttrs& a) {
    Dims counts;  // Of the inputs and of the carries.
    v_.Integers("operandSegmentSizes", counts, "i32");
    if (HasSize("operandSegmentSizes", counts, 2)) a.num_carries = counts[1];
    v_.Integer("dimension", a.dimension);
    v_.Flag("is_reverse", a.is_reverse);
    v_.Flag("is_associative", a.is_associative);
  }

  // Only ever read. Any device but the first is refused later.
  void operator()(CollectiveAttrs& a) {
    Dims pairs;
    v_.Pairs("source_target_pairs", pairs);
    for (size_t i = 0; i + 1 < pairs.size(); i += 2)
      a.source_target_pairs.emplace_back(pairs[i], pairs[i + 1]);
    if (opcode_ == kCollectivePermute) return;
    v_.Integers("replica_groups", a.replica_groups.emplace_back());
    if (a.replica_groups[0].empty()) a.replica_groups.clear();
    if (opcode_ != kAllGather && opcode_ != kReduceScatter && opcode_ != kAllToAll) return;
    v_.Integer(
        opcode_ == kAllToAll ? Key("split_dimension") : Key("all_gather_dim", "scatter_dimension"),
        a.dims.emplace_back());
  }

 private:
  int64_t Rank(size_t operand) const {
    return operand < operands_.size() ? operands_[operand].rank() : 0;
  }

  template <typename Enum>
  void Choose(Key key, std::string_view kind, const std::vector<std::string_view>& names,
              Enum& value) {
    int number = static_cast<int>(value);
    v_.Choice(key, kind, names, number);
    value = static_cast<Enum>(number);
  }

  bool HasSize(Key key, const Dims& values, size_t size) {
    if (values.size() != size)
      status_.Update(InvalidArgument(key.generic, " has ", values.size(), " numbers, not ", size));
    return values.size() == size;
  }

  // One member of each of `rows`.
  template <typename Row, typename Member>
  void Column(Key key, std::vector<Row>& rows, Member Row::* member,
              std::string_view type = "i64") {
    Dims values;
    for (const Row& row : rows) values.push_back(row.*member);
    v_.Integers(key, values, type);
    for (size_t i = 0; HasSize(key, values, rows.size()) && i < rows.size(); ++i)
      rows[i].*member = static_cast<Member>(values[i]);
  }

  void WindowPadding(Window& window) {
    const Key key = {"padding", "pad"};
    Dims values;
    for (const WindowDim& dim : window) values.insert(values.end(), {dim.pad_low, dim.pad_high});
    v_.Pairs(key, values);
    for (size_t i = 0; HasSize(key, values, 2 * window.size()) && i < window.size(); ++i) {
      window[i].pad_low = values[2 * i];
      window[i].pad_high = values[2 * i + 1];
    }
  }

  void DotDimensions(DotAttrs& a) {
    v_.Integers({"lhs_batching_dimensions", "lhs_batching_dims"}, a.lhs_batch);
    v_.Integers({"rhs_batching_dimensions", "rhs_batching_dims"}, a.rhs_batch);
    v_.Integers({"lhs_contracting_dimensions", "lhs_contracting_dims"}, a.lhs_contracting);
    v_.Integers({"rhs_contracting_dimensions", "rhs_contracting_dims"}, a.rhs_contracting);
  }

  void ConvolutionLabels(ConvolutionAttrs& a) {
    const int64_t rank = Rank(1);
    if (rank < 2)
      return status_.Update(InvalidArgument("a convolution needs a kernel of rank 2 or more"));
    // For the input, kernel and output, each label and the number of the dimension that has it.
    std::vector<std::vector<std::pair<std::string, int64_t*>>> roles = {
        {{"b", &a.input_batch}, {"f", &a.input_feature}},
        {{"i", &a.kernel_input_feature}, {"o", &a.kernel_output_feature}},
        {{"b", &a.output_batch}, {"f", &a.output_feature}}};
    std::vector<std::vector<std::string>> labels(3, std::vector<std::string>(rank));
    for (size_t side = 0;
         Dims* spatial : {&a.input_spatial, &a.kernel_spatial, &a.output_spatial}) {
      spatial->resize(rank - 2);
      for (int64_t i = 0; i < rank - 2; ++i) roles[side].emplace_back(Concat(i), &(*spatial)[i]);
      for (const auto& [label, dim] : roles[side]) labels[side][*dim] = label;
      ++side;
    }
    v_.Labels({"dimension_numbers", "dim_numbers"}, labels);
    labels.resize(3);
    for (size_t side = 0; side < 3; ++side) {
      for (const auto& [label, dim] : roles[side]) {
        *dim = std::ranges::find(labels[side], label) - labels[side].begin();
        if (*dim >= rank || std::ssize(labels[side]) != rank)
          status_.Update(InvalidArgument("the dimension labels do not fit the operands"));
      }
    }
  }

  Opcode opcode_;
  const std::vector<Shape>& operands_;
  AttributeVisitor& v_;
  absl::Status status_;
};

}  // namespace

absl::Status VisitAttributes(Opcode opcode, Attrs& attrs, const std::vector<Shape>& operands,
                             AttributeVisitor& visitor) {
  Describer describer(opcode, operands, visitor);
  std::visit(describer, attrs);
  return describer.status();
}

}  // namespace kiln::stablehlo
