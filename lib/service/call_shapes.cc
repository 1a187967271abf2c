#include "kiln/call_shapes.h"

#include <algorithm>
#include <bit>
#include <random>

#include "ir/status.h"
#include "object/size_tables.h"
#include "runtime/sizes.h"

namespace kiln {
namespace {

// Of sizes that Largest tries. They take some tens of nanoseconds each.
constexpr int kMostTries = 1 << 20;

absl::Status CheckCount(const char* what, size_t expected, size_t given) {
  if (given == expected) return absl::OkStatus();
  return InvalidArgument("the module takes ", expected, " ", what, ", not ", given);
}

}  // namespace

SizeSolver::SizeSolver(const Signature& signature)
    : program_(object::ProgramWithoutCode(signature)) {}

CallShapes SizeSolver::Evaluate(std::span<const int32_t> sizes) const {
  CallShapes shapes = {{sizes.begin(), sizes.end()}};
  const auto add = [&](const kiln_buffer_info* buffer, std::vector<Dims>& side) {
    kiln_program_dims(program_.get(), buffer, sizes.data(), side.emplace_back(buffer->rank).data());
  };
  for (size_t i = 0; i < program_->argument_count - sizes.size(); ++i)
    add(kiln_program_argument(program_.get(), i), shapes.arguments);
  for (size_t i = 0; i < program_->result_count; ++i)
    add(kiln_program_result(program_.get(), i), shapes.results);
  return shapes;
}

absl::StatusOr<CallShapes> SizeSolver::At(std::span<const int32_t> sizes) const {
  KILN_RETURN_IF_ERROR(CheckCount("sizes", program_->symbol_count, sizes.size()));
  char cause[KILN_ERROR_BYTES];
  if (kiln_program_check_sizes(program_.get(), sizes.data(), cause, sizeof cause) != KILN_OK)
    return absl::OutOfRangeError(cause);
  return Evaluate(sizes);
}

absl::StatusOr<CallShapes> SizeSolver::Solve(const std::vector<Dims>& arguments,
                                             std::span<const int32_t> sizes) const {
  const kiln_program* program = program_.get();
  KILN_RETURN_IF_ERROR(
      CheckCount("arguments", program->argument_count - program->symbol_count, arguments.size()));
  if (!sizes.empty())
    KILN_RETURN_IF_ERROR(CheckCount("sizes", program->symbol_count, sizes.size()));
  std::vector<const int64_t*> dims;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const kiln_buffer_info& buffer = program->buffers[i];
    if (std::ssize(arguments[i]) != buffer.rank) {
      return InvalidArgument("argument ", i, " (", buffer.name, ") must have ", buffer.rank,
                             " dimensions, not ", arguments[i].size());
    }
    dims.push_back(arguments[i].data());
  }
  char cause[KILN_ERROR_BYTES];
  std::vector<int32_t> found(program->symbol_count);
  const int status =
      sizes.empty()
          ? kiln_program_find_sizes(program, dims.data(), found.data(), cause, sizeof cause)
          : kiln_match_sizes(program, dims.data(), sizes.data(), cause, sizeof cause);
  if (status != KILN_OK) return absl::OutOfRangeError(cause);
  return Evaluate(sizes.empty() ? found : sizes);
}

// Draws sizes ever further below their bounds. Each gap is below a random power of two, so that a
// symbol at its bound is as likely to meet one far from it as not.
absl::StatusOr<CallShapes> SizeSolver::Largest() const {
  std::vector<int32_t> sizes(program_->symbol_count);
  std::mt19937_64 random(0);
  for (int tries = 0; tries < kMostTries; ++tries) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      const kiln_symbol_info& symbol = program_->symbols[i];
      const uint64_t values = uint64_t{1} + symbol.most - symbol.least;
      const uint64_t widest = std::min<uint64_t>(tries / 16, std::bit_width(values));
      const uint64_t reach = std::min(values, uint64_t{1} << random() % (widest + 1));
      sizes[i] = static_cast<int32_t>(symbol.most - random() % reach);
    }
    if (kiln_program_check_sizes(program_.get(), sizes.data(), nullptr, 0) == KILN_OK) break;
  }
  return At(sizes);
}

}  // namespace kiln
