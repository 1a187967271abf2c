// What the text and proto writers share: putting back what the IR leaves implicit.
#ifndef KILN_FORMATS_WRITING_H_
#define KILN_FORMATS_WRITING_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/draft.h"
#include "formats/names.h"
#include "kiln/computation.h"

namespace kiln {

// Keys and values.
std::vector<std::pair<std::string, std::string>> FrontendAttributes(const HloModule& module);

// The schedule if there is one.
std::vector<HloInstruction*> WritingOrder(const HloComputation& computation);

// Of instructions or computations.
template <typename T>
std::vector<std::string> UniqueNamesOf(const std::vector<T*>& named) {
  std::vector<std::string_view> names;
  names.reserve(named.size());
  for (const T* each : named) names.push_back(each->name());
  return UniqueNames(names);
}

// Whether it is a custom call that wants something other than row-major.
bool HasLayouts(const HloInstruction& instruction);

// These give a layout for each array leaf.
std::vector<Dims> RowMajorLayouts(const Shape& shape);
std::vector<Dims> ResultLayouts(const HloInstruction& instruction);
std::vector<Dims> OperandLayouts(const HloInstruction& custom_call, int64_t operand);

std::vector<DraftAlias> OperandAliases(const HloInstruction& custom_call);

}  // namespace kiln

#endif  // KILN_FORMATS_WRITING_H_
