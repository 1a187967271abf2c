#include "codegen/math/libm.h"

#include "codegen/code/primitives.h"

namespace kiln::codegen {
namespace {

using enum Scalar;

Value CallOnEachLane(std::string_view function, const Values& arguments, int lanes) {
  if (lanes == 1) return Call(function, arguments);
  // A loop over copies in memory keeps the code small. Results replace the first argument.
  Code& code = arguments[0].code();
  Values copies;
  for (Value argument : arguments) {
    copies.push_back(code.Allocate(lanes * ByteWidth(kF64)));
    Store(copies.back(), Splat(argument, lanes));
  }
  code.For(code.Index(0), code.Index(lanes), 1, [&](Value lane) {
    Values scalars;
    for (Value copy : copies) scalars.push_back(Load(Advance(copy, kF64, lane), kF64));
    const Value result = Call(function, scalars);
    Store(Advance(copies[0], kF64, lane), result);
  });
  return Load(copies[0], kF64, lanes);
}

}  // namespace

Value OrLibm(Value is_rare, std::string_view function, const Values& arguments, Value usual,
             const std::function<Value(const Values&)>& own) {
  if (usual.code().target().is_gpu) {
    Values lanes;
    for (int i = 0; i < usual.lanes(); ++i) {
      Values scalars;
      for (Value argument : arguments) scalars.push_back(Lane(argument, i));
      const auto rare = [&] { return Values{Cast(own(scalars), usual.type())}; };
      lanes.push_back(
          usual.code().IfElse(Lane(is_rare, i), rare, [&] { return Values{Lane(usual, i)}; })[0]);
    }
    return Concatenate(lanes);
  }
  const auto slow = [&] {
    Values wide;
    for (Value argument : arguments) wide.push_back(Cast(argument, kF64));
    const Value rare = Cast(CallOnEachLane(function, wide, usual.lanes()), usual.type());
    return Values{Select(is_rare, rare, usual)};
  };
  return usual.code().IfElse(Any(is_rare), slow, [&] { return Values{usual}; })[0];
}

}  // namespace kiln::codegen
