// MLIR text as a tree, before any op has a meaning.
#ifndef KILN_FORMATS_STABLEHLO_SYNTAX_H_
#define KILN_FORMATS_STABLEHLO_SYNTAX_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text/scanner.h"

namespace kiln::stablehlo {

// Of regions, attributes and types.
inline constexpr int kDeepestNesting = 128;

// Views refer to the module's text.
struct Attribute {
  enum class Kind : uint8_t { kWord, kString, kList, kDense, kAlias };
  Kind kind = Kind::kList;
  // Set if it is an entry of a dictionary or of a dialect's record, both of which are lists.
  std::string key;
  // A number, a keyword, an enumerator or a symbol; or a string without its escapes.
  std::string text;
  std::vector<Attribute> items;
  // What is between the brackets of dense<...>, or the name of a resource.
  std::string_view elements;
  bool is_resource = false;
  Shape shape;
  std::string_view spelling;
  // Whether a reader has taken it into account.
  mutable bool is_read = false;

  // Whether its entries count as the op's own attributes.
  bool is_record() const;
  // Looks among the items, and in the records among them. Null if there is none. This and the next
  // mark what they find as read.
  const Attribute* Find(std::string_view name) const;
  // Among the items that have no key.
  const Attribute* FindUnnamed(int position) const;
};

// What a loc(...) says, and the aliases that it refers to.
struct Location {
  SourceInfo source;
  std::vector<std::string_view> aliases;
};

struct Argument {
  std::string_view name;
  Shape shape;
  Attribute attributes;
  Location location;
};

struct Operation;

struct Region {
  std::vector<Argument> arguments;
  std::vector<Operation> operations;
};

// An op's own syntax is brought to one form: each `key = value` is an attribute, and anything else
// that is no operand is an attribute without a key.
struct Operation {
  std::string name;
  Position position;
  // Such as "0#1". A lone result is "0".
  std::vector<std::string> results, operands;
  Attribute attributes;
  std::vector<Region> regions;
  std::vector<Shape> result_shapes;
  Location location;
};

struct File {
  std::vector<Operation> operations;
  std::map<std::string_view, Location> locations;
  // In hex, each after four bytes of alignment.
  std::map<std::string, std::string_view> resources;
};

absl::StatusOr<File> ParseFile(std::string_view text);

// These leave their errors in the scanner.
Shape ParseType(Scanner& in, int depth = 0);
Attribute ParseAttribute(Scanner& in, int depth = 0);
// [b, 0, f]x[0, i, o]->[b, 0, f], as three lists.
Attribute ParseDimensionLabels(Scanner& in);
// Both read nothing if there is none.
Location ParseLocation(Scanner& in);
void ParseDictionaryInto(Scanner& in, Attribute& all);
std::string ParseString(Scanner& in);
std::string ParseSymbol(Scanner& in);

// The elements of a dense attribute: all of them, or a scalar that fills it.
absl::StatusOr<Literal> DenseElements(const Attribute& dense, const File& file);

}  // namespace kiln::stablehlo

#endif  // KILN_FORMATS_STABLEHLO_SYNTAX_H_
