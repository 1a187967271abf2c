#include "cpu/plugins/onednn.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cpu/thresholds.h"
#include "ir/dims.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "object/archives.h"
#include "runtime/onednn/problem.h"

namespace kiln::cpu {
namespace {

using Array = kiln_onednn_array;
using Problem = kiln_onednn_problem;
// For each of oneDNN's dimensions, those of an HLO array that it stands for, major first.
using Groups = std::vector<Dims>;

Dims Attribute(const kiln_plugin_op& op, std::string_view name) {
  for (const kiln_plugin_attribute& each : std::span(op.attributes, op.attribute_count)) {
    if (each.name == name) return {each.values, each.values + each.count};
  }
  return {};
}

// oneDNN knows a layout by all its strides, even those of dimensions of size 1.
Array Tidy(Array array, bool is_image) {
  Dims order = Sequence(0, array.rank);
  if (is_image) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  int64_t next = 1;
  for (auto d = order.rbegin(); d != order.rend(); ++d) {
    if (array.dims[*d] == 1) array.strides[*d] = next;
    next = std::max(next, array.strides[*d] * array.dims[*d]);
  }
  return array;
}

// Nothing unless each group has one stride.
std::optional<Array> Regroup(const kiln_plugin_array& from, const Groups& groups) {
  if (std::string_view(from.type) != "f32") return std::nullopt;
  Array array = {.input = from.input, .rank = std::ssize(groups)};
  for (size_t g = 0; g < groups.size(); ++g) {
    array.dims[g] = 1;
    for (int64_t d : groups[g]) {
      if (from.dims[d] == 1) continue;
      if (array.dims[g] > 1 && array.strides[g] != from.strides[d] * from.dims[d])
        return std::nullopt;
      array.dims[g] *= from.dims[d];
      array.strides[g] = from.strides[d];
    }
  }
  return array;
}

bool IsBroadcast(const Array& array, int64_t d) {
  return array.dims[d] > 1 && array.strides[d] == 0;
}

Groups Singly(const Dims& dims) {
  Groups groups;
  for (int64_t d : dims) groups.push_back({d});
  return groups;
}

class Claimer {
 public:
  // False if oneDNN cannot do it.
  bool TakeContraction(const kiln_plugin_op& op) {
    const std::string_view opcode = op.opcode;
    Groups source, weights;
    if (opcode == "dot") DescribeDot(op, source, weights);
    if (opcode == "convolution") DescribeConvolution(op, source, weights);
    if (source.empty() || !Take(op.operands[0], source, whole_.source) ||
        !Take(op.operands[1], weights, whole_.weights) || !Take(op.result, result_, whole_.result))
      return false;
    whole_.has_constant_weights = op.operands[1].constant != nullptr;
    if (groups_ > 1) SplitGroups(whole_.weights);
    return true;
  }

  // oneDNN is quick on an operand that is a scalar, has only channels, or is like the result.
  bool TakePostOp(const kiln_plugin_op& op) {
    const std::string_view opcode = op.opcode;
    if ((opcode != "add" && opcode != "multiply") || whole_.post_op_count == KILN_ONEDNN_POST_OPS)
      return false;
    std::optional<Array> operand = Regroup(op.operands[op.operands[0].input < 0 ? 1 : 0], result_);
    if (!operand || operand->input < 0) return false;
    const int64_t channel = whole_.is_convolution ? 1 : operand->rank - 1;
    bool is_like_result = true, has_only_channels = true;
    for (int64_t d = 0; d < operand->rank; ++d) {
      is_like_result &= operand->strides[d] == whole_.result.strides[d];
      has_only_channels &= operand->strides[d] <= (d == channel ? 1 : 0);
      if (IsBroadcast(*operand, d)) operand->dims[d] = 1;
    }
    if (!is_like_result && !has_only_channels) return false;
    if (whole_.summand.rank > 0) return false;
    if (opcode == "add" && has_only_channels && whole_.bias.rank + whole_.post_op_count == 0 &&
        operand->dims[channel] == whole_.result.dims[channel]) {
      whole_.bias =
          whole_.is_convolution ? Array{operand->input, 0, 1, {operand->dims[1]}, {1}} : *operand;
    } else if (whole_.is_convolution) {
      // Some convolutions of oneDNN 2.6 get binary post-ops wrong, so these have only its sum.
      if (opcode != "add" || !is_like_result) return false;
      whole_.summand = *operand;
    } else {
      whole_.post_ops[whole_.post_op_count++] = {opcode == "multiply", *operand};
    }
    return true;
  }

  // Cuts the result along its outermost dimension, so that each part is dense.
  std::vector<Problem> Tasks(double cycles) const {
    const Array& result = whole_.result;
    const int64_t d =
        std::max_element(result.strides, result.strides + result.rank) - result.strides;
    const int64_t size = result.dims[d];
    int64_t most = size;
    if (whole_.is_convolution && d == 1) most = 1;
    if (!whole_.is_convolution && d == result.rank - 2)
      most = size / (size < 2 * kOneDnnTaskRows ? kOneDnnTaskRows / 2 : kOneDnnTaskRows);
    if (!whole_.is_convolution && d == result.rank - 1) most = size / kOneDnnTaskColumns;
    const int64_t count = std::clamp<int64_t>(std::min<double>(most, cycles / kOneDnnTaskCycles), 1,
                                              kMostOneDnnTasks);
    std::vector<Problem> parts;
    for (int64_t i = 0; i < count; ++i) {
      const std::optional<Problem> part = Part(d, size * i / count, size * (i + 1) / count);
      if (!part || count == 1) return {Tidied(whole_)};
      parts.push_back(Tidied(*part));
    }
    return parts;
  }

 private:
  static bool Take(const kiln_plugin_array& from, const Groups& groups, Array& to) {
    const std::optional<Array> array = Regroup(from, groups);
    if (!array) return false;
    to = *array;
    return std::ranges::none_of(Sequence(0, to.rank),
                                [&](int64_t d) { return IsBroadcast(to, d); });
  }

  void DescribeDot(const kiln_plugin_op& op, Groups& source, Groups& weights) {
    const Dims left_batch = Attribute(op, "lhs_batch"),
               left_depth = Attribute(op, "lhs_contracting");
    const Dims right_batch = Attribute(op, "rhs_batch"),
               right_depth = Attribute(op, "rhs_contracting");
    source = {left_batch, Complement(op.operands[0].rank, Join(left_batch, left_depth)),
              left_depth};
    weights = {right_batch, right_depth,
               Complement(op.operands[1].rank, Join(right_batch, right_depth))};
    const int64_t rows = std::ssize(left_batch), columns = rows + std::ssize(source[1]);
    result_ = {Sequence(0, rows), Sequence(rows, columns), Sequence(columns, op.result.rank)};
    if (!left_batch.empty()) return;
    for (Groups* groups : {&source, &weights, &result_}) groups->erase(groups->begin());
  }

  void DescribeConvolution(const kiln_plugin_op& op, Groups& source, Groups& weights) {
    const Dims low = Attribute(op, "pad_low"), high = Attribute(op, "pad_high");
    const Dims strides = Attribute(op, "stride"), dilations = Attribute(op, "rhs_dilate");
    if (low.empty() || op.result.rank > KILN_ONEDNN_RANK || std::ranges::min(Join(low, high)) < 0 ||
        Product(Join(Attribute(op, "lhs_dilate"), Attribute(op, "batch_group_count"))) != 1 ||
        Contains(Attribute(op, "rhs_reversal"), 1))
      return;
    whole_.is_convolution = true;
    groups_ = Attribute(op, "feature_group_count")[0];
    for (size_t i = 0; i < low.size(); ++i) {
      whole_.strides[i] = strides[i];
      whole_.gaps[i] = dilations[i] - 1;
      whole_.pad_low[i] = low[i];
      whole_.pad_high[i] = high[i];
    }
    source = Singly(Attribute(op, "input_dims"));
    weights = Singly(Attribute(op, "kernel_dims"));
    result_ = Singly(Attribute(op, "output_dims"));
  }

  // The output features become groups and the features of one.
  void SplitGroups(Array& weights) const {
    std::copy_backward(weights.dims, weights.dims + weights.rank, weights.dims + weights.rank + 1);
    std::copy_backward(weights.strides, weights.strides + weights.rank,
                       weights.strides + weights.rank + 1);
    ++weights.rank;
    weights.dims[0] = groups_;
    weights.dims[1] /= groups_;
    weights.strides[0] *= weights.dims[1];
  }

  static void Cut(Array& array, int64_t d, int64_t begin, int64_t end) {
    if (array.dims[d] == 1) return;
    array.offset += begin * array.strides[d];
    array.dims[d] = end - begin;
  }

  // Nothing if it would read only padding, or a source that is not dense.
  std::optional<Problem> Part(int64_t d, int64_t begin, int64_t end) const {
    Problem part = whole_;
    Cut(part.result, d, begin, end);
    if (part.summand.rank > 0) Cut(part.summand, d, begin, end);
    for (int64_t i = 0; i < part.post_op_count; ++i) Cut(part.post_ops[i].operand, d, begin, end);
    if (!part.is_convolution) {
      const int64_t last = part.result.rank - 1;
      if (d != last) Cut(part.source, d, begin, end);
      if (d != last - 1) Cut(part.weights, d, begin, end);
      if (d == last && part.bias.rank > 0) Cut(part.bias, d, begin, end);
      return part;
    }
    Array& source = part.source;
    if (source.strides[d] < *std::max_element(source.strides, source.strides + source.rank))
      return std::nullopt;
    if (const int64_t i = d - 2; i >= 0) {
      const int64_t taps = part.weights.dims[d + (groups_ > 1 ? 1 : 0)];
      begin = begin * part.strides[i] - part.pad_low[i];
      end = (end - 1) * part.strides[i] + (taps - 1) * (part.gaps[i] + 1) + 1 - part.pad_low[i];
      part.pad_low[i] = std::max<int64_t>(-begin, 0);
      part.pad_high[i] = std::max<int64_t>(end - source.dims[d], 0);
      begin += part.pad_low[i];
      end -= part.pad_high[i];
    }
    Cut(source, d, begin, end);
    return begin < end ? std::optional(part) : std::nullopt;
  }

  static Problem Tidied(Problem p) {
    for (Array* array : {&p.source, &p.result}) *array = Tidy(*array, p.is_convolution);
    for (Array* array : {&p.weights, &p.bias}) *array = Tidy(*array, false);
    for (auto& post_op : std::span(p.post_ops, p.post_op_count))
      post_op.operand = Tidy(post_op.operand, p.is_convolution);
    return p;
  }

  Problem whole_ = {};
  Groups result_;
  int64_t groups_ = 1;
};

const char* Claim(const kiln_plugin_candidate* candidate, kiln_plugin_claim* claim) {
  if (llvm::Triple(candidate->triple).getArch() !=
      llvm::Triple(llvm::sys::getProcessTriple()).getArch())
    return "it is built only for this machine's architecture";
  Claimer claimer;
  if (!claimer.TakeContraction(candidate->ops[0])) return nullptr;
  int64_t count = 1;
  double cycles = candidate->ops[0].cycles;
  for (; count < candidate->op_count && claimer.TakePostOp(candidate->ops[count]); ++count)
    cycles += candidate->ops[count].cycles;

  const std::vector<Problem> tasks = claimer.Tasks(cycles);
  const int64_t task_count = std::ssize(tasks);
  static std::string& data = *new std::string;
  data.assign(reinterpret_cast<const char*>(&task_count), sizeof task_count);
  data.append(reinterpret_cast<const char*>(tasks.data()), tasks.size() * sizeof(Problem));
  static constexpr const char* kLibraries[] = {"libdnnl.so.2", "libgomp.so.1", nullptr};
  *claim = {.op_count = count,
            .cycles = cycles,
            .tasks = task_count,
            .run = "kiln_onednn_run",
            .create = "kiln_onednn_create",
            .destroy = "kiln_onednn_destroy",
            .object = object::OneDnnArchive().data(),
            .object_bytes = object::OneDnnArchive().size(),
            .libraries = kLibraries,
            .data = data.data(),
            .data_bytes = data.size()};
  return nullptr;
}

}  // namespace

const kiln_plugin* OneDnnPlugin() {
  static constexpr kiln_plugin kPlugin = {KILN_PLUGIN_ABI_VERSION, "onednn", Claim};
  return object::OneDnnArchive().empty() ? nullptr : &kPlugin;
}

}  // namespace kiln::cpu
