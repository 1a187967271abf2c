// Where inline code leaves rare arguments to libm.
#ifndef KILN_CODEGEN_MATH_LIBM_H_
#define KILN_CODEGEN_MATH_LIBM_H_

#include <functional>
#include <string_view>

#include "codegen/code/code.h"

namespace kiln::codegen {

// `usual`, except in the lanes where `is_rare`. Those get what libm's `function` of f64 gives. A
// GPU has no libm: it takes `own` of each such lane's arguments, which is as accurate.
Value OrLibm(Value is_rare, std::string_view function, const Values& arguments, Value usual,
             const std::function<Value(const Values&)>& own);

}  // namespace kiln::codegen

#endif  // KILN_CODEGEN_MATH_LIBM_H_
