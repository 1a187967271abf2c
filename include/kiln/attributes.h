// What ops take besides operands. ops.def says which op takes which; the meanings are XLA's.
#ifndef KILN_ATTRIBUTES_H_
#define KILN_ATTRIBUTES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "kiln/literal.h"
#include "kiln/shape.h"

namespace kiln {

struct NoAttrs {
  bool operator==(const NoAttrs&) const = default;
};

// The number of a parameter or tuple element, or the one dimension that an op works along.
struct IndexAttrs {
  int64_t index = 0;
  bool operator==(const IndexAttrs&) const = default;
};

// Dimension numbers: broadcast, transpose, reverse, reduce. A dynamic-slice has its sizes here.
struct DimsAttrs {
  Dims dims;
  bool operator==(const DimsAttrs&) const = default;
};

struct ConstantAttrs {
  Literal literal;
  bool operator==(const ConstantAttrs&) const = default;
};

enum class Comparison : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };

struct CompareAttrs {
  Comparison direction = Comparison::kEq;
  bool total_order = false;  // Of floats: -NaN < -inf < -0 < +0 < inf < NaN.
  bool operator==(const CompareAttrs&) const = default;
};

struct SliceAttrs {
  Dims starts, limits, strides;
  bool operator==(const SliceAttrs&) const = default;
};

struct Padding {
  int64_t low = 0, high = 0, interior = 0;
  bool operator==(const Padding&) const = default;
};

struct WindowDim {
  int64_t size = 1, stride = 1, pad_low = 0, pad_high = 0;
  int64_t window_dilation = 1, base_dilation = 1;
  bool reversed = false;
  bool operator==(const WindowDim&) const = default;
};
using Window = std::vector<WindowDim>;

// How the backend has decided to run a dot or convolution. It leaves the meaning as it is.
struct Tiling {
  // It runs on register tiles, in a kernel of its own. Only then may the rest be set.
  bool tiled = false;
  // How many products one instruction adds into a lane. They lie along the last depth dimension.
  int64_t depth_group = 1;
  // The right operand is a view of an array that holds it in the order in which tiles read it.
  bool packed = false;
  // If not 0, both operands are integers times scales that change only after so many products along
  // that dimension. Tiles multiply the integers, and scale their sums.
  int64_t scale_block = 0;
  bool operator==(const Tiling&) const = default;
};

struct DotAttrs {
  Dims lhs_contracting, rhs_contracting, lhs_batch, rhs_batch;
  Tiling tiling = {};
  bool operator==(const DotAttrs&) const = default;
};

struct ConvolutionAttrs {
  Window window;  // One entry for each spatial dimension.
  int64_t input_batch = 0, input_feature = 0;
  Dims input_spatial;
  int64_t kernel_input_feature = 0, kernel_output_feature = 0;
  Dims kernel_spatial;
  int64_t output_batch = 0, output_feature = 0;
  Dims output_spatial;
  int64_t feature_groups = 1, batch_groups = 1;
  Tiling tiling = {};
  bool operator==(const ConvolutionAttrs&) const = default;
};

struct GatherAttrs {
  Dims offset_dims, collapsed_slice_dims, start_index_map;
  int64_t index_vector_dim = 0;
  Dims slice_sizes;
  Dims operand_batching_dims, indices_batching_dims;
  bool indices_are_sorted = false;
  bool operator==(const GatherAttrs&) const = default;
};

struct ScatterAttrs {
  Dims update_window_dims, inserted_window_dims, scatter_dims_to_operand_dims;
  int64_t index_vector_dim = 0;
  Dims operand_batching_dims, indices_batching_dims;
  bool indices_are_sorted = false, unique_indices = false;
  bool operator==(const ScatterAttrs&) const = default;
};

// Rotates each of the dimensions: the element at its shift comes first.
struct ShuffleAttrs {
  Dims dims, shifts;
  bool operator==(const ShuffleAttrs&) const = default;
};

struct PadAttrs {
  std::vector<Padding> padding;
  bool operator==(const PadAttrs&) const = default;
};

struct WindowAttrs {
  Window window;
  bool operator==(const WindowAttrs&) const = default;
};

struct ReducePrecisionAttrs {
  int exponent_bits = 0, mantissa_bits = 0;
  bool operator==(const ReducePrecisionAttrs&) const = default;
};

struct SortAttrs {
  int64_t dimension = 0;
  bool is_stable = false;
  bool operator==(const SortAttrs&) const = default;
};

struct TopKAttrs {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopKAttrs&) const = default;
};

struct BatchNormAttrs {
  float epsilon = 0;
  int64_t feature_index = 0;
  bool operator==(const BatchNormAttrs&) const = default;
};

struct FftAttrs {
  enum class Kind : uint8_t { kFft, kIfft, kRfft, kIrfft };
  Kind kind = Kind::kFft;
  Dims lengths;
  bool operator==(const FftAttrs&) const = default;
};

struct CholeskyAttrs {
  bool lower = false;
  bool operator==(const CholeskyAttrs&) const = default;
};

struct TriangularSolveAttrs {
  enum class Transpose : uint8_t { kNone, kTranspose, kAdjoint };
  bool left_side = false, lower = false, unit_diagonal = false;
  Transpose transpose_a = Transpose::kNone;
  bool operator==(const TriangularSolveAttrs&) const = default;
};

struct RngAttrs {
  enum class Distribution : uint8_t { kUniform, kNormal };
  Distribution distribution = Distribution::kUniform;
  bool operator==(const RngAttrs&) const = default;
};

struct RngBitGeneratorAttrs {
  enum class Algorithm : uint8_t { kDefault, kThreeFry, kPhilox };
  Algorithm algorithm = Algorithm::kDefault;
  bool operator==(const RngBitGeneratorAttrs&) const = default;
};

struct RngStateAttrs {
  int64_t delta = 0;
  bool operator==(const RngStateAttrs&) const = default;
};

struct RaggedDotAttrs {
  DotAttrs dot;
  Dims lhs_ragged, rhs_group;
  bool operator==(const RaggedDotAttrs&) const = default;
};

struct ScanAttrs {
  int64_t dimension = 0, num_carries = 0;
  bool is_reverse = false;
  bool is_associative = false;  // The steps may be grouped in any way.
  bool operator==(const ScanAttrs&) const = default;
};

struct CollectiveAttrs {
  Dims dims;
  std::vector<Dims> replica_groups;
  std::vector<std::pair<int64_t, int64_t>> source_target_pairs;
  bool operator==(const CollectiveAttrs&) const = default;
};

// A result and an operand of one instruction that share a buffer. `result` counts the result's
// array leaves; the operand is an array.
struct BufferPair {
  int64_t result = 0, operand = 0;
  bool operator==(const BufferPair&) const = default;
};

struct CustomCallAttrs {
  std::string target, backend_config;
  bool has_side_effect = false;
  int api_version = 0;
  // Minor-to-major orders, for each operand and for each leaf of the result. None: all row-major.
  std::vector<Dims> operand_layouts, result_layouts;
  // The result starts out holding the operand, whose value is lost.
  std::vector<BufferPair> in_place;
  bool operator==(const CustomCallAttrs&) const = default;
};

// A fusion means what a call means. Once kernels are planned, each fusion is one kernel.
struct FusionAttrs {
  enum class Kind : uint8_t {
    kLoop,         // Computes its result element by element.
    kContraction,  // A dot or convolution on register tiles, and what follows it elementwise.
    kUpdate,       // Its root is a dynamic-update-slice or scatter, done in place.
    kSort,         // Its root is a sort or topk.
    kRow,          // Runs the fusions inside it, its stages, on one block of rows at a time.
    kRoutine,      // Its root has an algorithm of its own, as an fft or a factorisation does.
  };
  Kind kind = Kind::kLoop;
  // kRow: how many equal parts every stage's result divides into.
  int64_t rows = 0;
  // The result starts out holding the operand, whose value is lost. The kernel reads no other
  // operand through that buffer.
  std::vector<BufferPair> in_place;
  // The result may take the buffer of the operand, which has its size, if nothing reads it later.
  std::vector<BufferPair> may_overwrite;
  // Nothing needs the element at an offset unless (offset / stride) % count is below a size. These
  // are the strides and counts, and the fusion's last operands are their sizes, each an s64[]. An
  // offset is one of the contraction, of the update, or else of the result.
  std::vector<std::pair<int64_t, int64_t>> extents;
  // Operands and results that may have less room than their shapes. Each comes with the operand, an
  // s64[], that says for how many elements. The kernel touches no others, and takes them to be 0.
  std::vector<std::pair<int64_t, int64_t>> operand_rooms, result_rooms;
  bool operator==(const FusionAttrs&) const = default;
};

using Attrs =
    std::variant<NoAttrs, IndexAttrs, DimsAttrs, ConstantAttrs, CompareAttrs, SliceAttrs,
                 ShuffleAttrs, PadAttrs, WindowAttrs, DotAttrs, ConvolutionAttrs, GatherAttrs,
                 ScatterAttrs, ReducePrecisionAttrs, SortAttrs, TopKAttrs, BatchNormAttrs, FftAttrs,
                 CholeskyAttrs, TriangularSolveAttrs, RngAttrs, RngBitGeneratorAttrs, RngStateAttrs,
                 RaggedDotAttrs, ScanAttrs, CollectiveAttrs, CustomCallAttrs, FusionAttrs>;

}  // namespace kiln

#endif  // KILN_ATTRIBUTES_H_
