#include "service/call_buffers.h"

#include <utility>

#include "interpreter/ops.h"
#include "ir/sizes/interface.h"
#include "ir/status.h"

namespace kiln {

size_t ArrayCount(const Signature& signature) {
  return signature.arguments.size() - signature.symbolic.symbols.size();
}

std::string ArgumentShapeText(const Signature& signature, int64_t argument) {
  return SymbolicShapeText(signature.symbolic.arguments, argument,
                           signature.arguments[argument].shape);
}

absl::StatusOr<CallShapes> ShapesOfCall(const Signature& signature,
                                        const std::vector<Literal>& arguments) {
  const size_t count = ArrayCount(signature);
  if (arguments.size() != count && arguments.size() != signature.arguments.size())
    return InvalidArgument("the module takes ", count, " arguments, not ", arguments.size());
  CallShapes given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape &shape = arguments[i].shape(), &bound = signature.arguments[i].shape;
    if (signature.symbolic.arguments.contains(i)
            ? shape.type() != bound.type() || shape.rank() != bound.rank()
            : shape != bound) {
      return InvalidArgument("argument ", i, " (", signature.arguments[i].name, ") must be ",
                             ArgumentShapeText(signature, i), ", not ", shape.ToString());
    }
    if (i < count) {
      given.arguments.push_back(shape.dims());
    } else {
      given.sizes.push_back(arguments[i].data<int32_t>()[0]);
    }
  }
  if (!signature.symbolic.symbols.empty())
    return SizeSolver(signature).Solve(given.arguments, given.sizes);
  for (const Signature::Buffer& result : signature.results)
    given.results.push_back(result.shape.dims());
  return given;
}

std::vector<Literal> WithSizes(std::vector<Literal> arguments, const CallShapes& shapes) {
  arguments.resize(shapes.arguments.size());
  for (int32_t size : shapes.sizes) arguments.push_back(Literal::Scalar(ElementType::kS32, size));
  return arguments;
}

absl::StatusOr<CallBuffers> CallBuffers::For(const Signature& signature,
                                             const std::vector<Literal>& arguments,
                                             InPlace in_place) {
  KILN_ASSIGN_OR_RETURN(CallShapes shapes, ShapesOfCall(signature, arguments));
  CallBuffers call;
  call.arguments_ = WithSizes(arguments, shapes);
  for (const auto& [i, array] : signature.symbolic.arguments) {
    if (array.is_padded)
      call.arguments_[i] = interpreter::Resize(arguments[i], signature.arguments[i].shape.dims());
  }
  for (const Literal& argument : call.arguments_)
    call.argument_addresses_.push_back(const_cast<std::byte*>(argument.bytes().data()));

  for (int64_t i = 0; i < std::ssize(signature.results); ++i) {
    const Signature::Buffer& buffer = signature.results[i];
    const Shape room = IsDense(signature.symbolic.results, i)
                           ? Shape(buffer.shape.type(), shapes.results[i])
                           : buffer.shape;
    // A result that is in place starts as a copy of its argument, and stands in for it.
    const bool stands_in = in_place == InPlace::kWhereItMay ? buffer.alias >= 0 : buffer.must_alias;
    call.results_.push_back(stands_in ? call.arguments_[buffer.alias].Reinterpret(room)
                                      : Literal(room));
    call.result_addresses_.push_back(call.results_.back().mutable_bytes().data());
    if (stands_in) call.argument_addresses_[buffer.alias] = call.result_addresses_.back();
  }
  call.result_dims_ = std::move(shapes.results);
  return call;
}

std::vector<Literal> CallBuffers::ReadResults() const {
  std::vector<Literal> results = results_;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].shape().dims() != result_dims_[i])
      results[i] = interpreter::Resize(results[i], result_dims_[i]);
  }
  return results;
}

}  // namespace kiln
