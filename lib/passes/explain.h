// How a pass or a backend says what it has decided.
#ifndef KILN_PASSES_EXPLAIN_H_
#define KILN_PASSES_EXPLAIN_H_

#include <functional>
#include <string_view>

namespace kiln {

// Takes a line for --explain. It is empty unless the user asked.
using Explain = std::function<void(std::string_view)>;

}  // namespace kiln

#endif  // KILN_PASSES_EXPLAIN_H_
