#include <algorithm>
#include <string>

#include "codegen/code/primitives.h"
#include "codegen/math/functions.h"

namespace kiln::codegen {

Value CallLibm(std::string_view function, const Values& arguments) {
  Code& code = arguments[0].code();
  const Scalar type = arguments[0].type();
  const std::string name = std::string(function) + (type == Scalar::kF32 ? "f" : "");
  int lanes = 1;
  for (Value argument : arguments) lanes = std::max(lanes, argument.lanes());
  if (lanes == 1) return Call(name, arguments);

  // A loop over copies in memory keeps the code small. Results replace the first argument.
  Values copies;
  for (Value argument : arguments) {
    copies.push_back(code.Allocate(lanes * ByteWidth(type)));
    Store(copies.back(), Splat(argument, lanes));
  }
  code.For(code.Index(0), code.Index(lanes), 1, [&](Value lane) {
    Values scalars;
    for (Value copy : copies) scalars.push_back(Load(Advance(copy, type, lane), type));
    const Value result = Call(name, scalars);
    Store(Advance(copies[0], type, lane), result);
  });
  return Load(copies[0], type, lanes);
}

}  // namespace kiln::codegen
