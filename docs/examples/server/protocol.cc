#include "protocol.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "datatypes.h"

namespace {

using nlohmann::json;

// Deeper than the arrays of any module.
constexpr int kDeepestRequest = 70;

[[noreturn]] void Refuse(const std::string& cause) { throw std::invalid_argument(cause); }

json Describe(const kiln_buffer_info& info, const Shape& shape) {
  return {{"name", info.name}, {"datatype", DatatypeOf(info).name}, {"shape", shape}};
}

std::string Text(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string Excerpt(const json& value) { return Text(value).substr(0, 60); }

const json& Member(const json& object, const char* key) {
  static const json missing;
  return object.is_object() && object.contains(key) ? object.at(key) : missing;
}

const json& Parameter(const json& object, const char* key) {
  return Member(Member(object, "parameters"), key);
}

bool Flag(const json& object, const char* key, bool otherwise) {
  const json& flag = Parameter(object, key);
  if (!flag.is_null() && !flag.is_boolean()) Refuse(std::string(key) + " must be true or false");
  return flag.is_null() ? otherwise : flag.get<bool>();
}

// Bounds the depth, and quotes the bare NaN and Infinity that Python writes. The parser's own hook
// for the depth takes quadratic time.
std::string Standardised(std::string_view text) {
  std::string standard;
  bool in_string = false;
  for (int depth = 0; !text.empty();) {
    const char c = text[0];
    size_t size = in_string && c == '\\' ? 2 : 1;
    const char* quote = "";
    if (c == '"') in_string = !in_string;
    if (!in_string) {
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
      if (depth > kDeepestRequest) Refuse("the request is nested too deeply");
      for (std::string_view word : {kNan, kInfinity, kMinusInfinity}) {
        if (text.starts_with(word)) size = word.size(), quote = "\"";
      }
    }
    const std::string_view piece = text.substr(0, size);
    size == 1 ? standard += c : standard.append(quote).append(piece).append(quote);
    text.remove_prefix(piece.size());
  }
  return standard;
}

json Parse(std::string_view text) {
  try {
    return json::parse(Standardised(text));
  } catch (const json::out_of_range& error) {
    Refuse("a number is out of range: " + std::string(error.what()).substr(0, 200));
  } catch (const json::exception& error) {
    Refuse("the request is not JSON: " + std::string(error.what()).substr(0, 200));
  }
}

class InputReader {
 public:
  InputReader(const kiln_buffer_info& info, const Shape& shape)
      : info_(info),
        shape_(shape),
        type_(DatatypeOf(info)),
        what_(std::string("input ") + info.name),
        count_(std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies())) {}

  // Takes its bytes, if it has any, from the front of `binary`.
  Array Read(const json& input, std::string_view& binary) && {
    const json &data = Member(input, "data"), &size = Parameter(input, "binary_data_size");
    if (data.is_null() == size.is_null())
      Refuse(what_ + " needs either data or a binary_data_size");
    if (!size.is_null()) {
      Take(size, binary);
    } else if (data.is_array() && !data.empty() && data[0].is_array()) {
      AppendNested(data, 0);
    } else {
      AppendFlat(data);
    }
    return std::move(array_);
  }

 private:
  void Take(const json& size, std::string_view& binary) {
    const size_t bytes = count_ * type_.bytes;
    if (size != bytes) Refuse(what_ + " must have the binary_data_size " + std::to_string(bytes));
    if (binary.size() < bytes) Refuse("the body ends before the bytes of " + what_);
    array_.assign(binary.begin(), binary.begin() + bytes);
    binary.remove_prefix(bytes);
    if (std::string_view(info_.type) == "pred" &&
        std::ranges::any_of(array_, [](unsigned char byte) { return byte > 1; })) {
      Refuse(what_ + " holds a byte that is neither 0 nor 1");
    }
  }

  // A lone value counts as a list of one.
  void AppendFlat(const json& data) {
    const size_t given = data.is_array() ? data.size() : 1;
    if (given != count_)
      Refuse(what_ + " has " + std::to_string(given) + " elements, not " + std::to_string(count_));
    if (!data.is_array()) return AppendElement(data);
    for (const json& item : data) AppendElement(item);
  }

  void AppendNested(const json& data, int64_t axis) {
    if (axis == info_.rank ? data.is_array()
                           : !data.is_array() || std::ssize(data) != shape_[axis]) {
      Refuse(what_ + " must be flat, or nested as its shape " + Text(shape_));
    }
    if (axis == info_.rank) return AppendElement(data);
    for (const json& item : data) AppendNested(item, axis + 1);
  }

  void AppendElement(const json& value) {
    array_.resize(array_.size() + type_.bytes);
    if (!type_.read(value, &array_[array_.size() - type_.bytes]))
      Refuse(what_ + " holds " + Excerpt(value) + ", which is no " + type_.name);
  }

  const kiln_buffer_info& info_;
  const Shape& shape_;
  const Datatype& type_;
  const std::string what_;
  const size_t count_;
  Array array_;
};

// An input's shape, which must have the rank and the fixed dimensions of `declared`.
Shape ReadShape(const json& input, const kiln_buffer_info& info, const Shape& declared) {
  const json& given = Member(input, "shape");
  const auto fits = [](const json& size, int64_t expected) {
    if (expected >= 0) return size == expected;
    return size.is_number_unsigned() && std::in_range<int64_t>(size.get<uint64_t>());
  };
  if (!given.is_array() ||
      !std::equal(given.begin(), given.end(), declared.begin(), declared.end(), fits))
    Refuse(std::string("input ") + info.name + " must have the shape " + Text(declared));
  return given.get<Shape>();
}

// For each of the request's inputs, which argument it is.
std::vector<size_t> MatchInputs(const json& inputs, const kiln_program* program) {
  if (!inputs.is_array()) Refuse("the request needs a list called inputs");
  // Arguments that share a name take the inputs of that name in order.
  std::multimap<json, size_t> missing;
  for (size_t i = 0; i < InputCount(program); ++i)
    missing.emplace(kiln_program_argument(program, i)->name, i);
  std::vector<size_t> numbers;
  for (const json& input : inputs) {
    const json& name = Member(input, "name");
    if (missing.contains(name))
      numbers.push_back(missing.extract(missing.lower_bound(name)).mapped());
  }
  if (!missing.empty())
    Refuse("input " + missing.begin()->first.get<std::string>() + " is missing");
  if (inputs.size() != numbers.size())
    Refuse("the model takes only " + std::to_string(numbers.size()) + " inputs");
  return numbers;
}

std::pair<std::vector<Array>, Sizes> ReadInputs(const json& inputs, std::string_view binary,
                                                const kiln_program* program) {
  const std::vector<size_t> numbers = MatchInputs(inputs, program);
  std::vector<Shape> shapes(numbers.size());
  for (size_t k = 0; k < numbers.size(); ++k) {
    const kiln_buffer_info& info = *kiln_program_argument(program, numbers[k]);
    const json datatype = DatatypeOf(info).name;
    if (Member(inputs[k], "datatype") != datatype)
      Refuse(std::string("input ") + info.name + " must have the datatype " + Text(datatype));
    shapes[numbers[k]] = ReadShape(inputs[k], info, DeclaredShape(program, info));
  }
  const Sizes sizes(program, shapes);
  std::vector<Array> arguments(numbers.size());
  for (size_t k = 0; k < numbers.size(); ++k) {
    const size_t i = numbers[k];
    arguments[i] =
        InputReader(*kiln_program_argument(program, i), shapes[i]).Read(inputs[k], binary);
  }
  if (!binary.empty()) Refuse(std::to_string(binary.size()) + " bytes belong to no input");
  return {std::move(arguments), sizes};
}

struct Wanted {
  size_t result;
  bool is_binary;
};

// All of them, unless the request names some.
std::vector<Wanted> WantedResults(const json& request, const kiln_program* program) {
  const json& outputs = Member(request, "outputs");
  if (!outputs.is_null() && !outputs.is_array()) Refuse("outputs must be a list");
  const bool is_binary = Flag(request, "binary_data_output", false);
  std::map<json, size_t> numbers;
  std::vector<Wanted> wanted;
  for (size_t i = 0; i < kiln_program_result_count(program); ++i) {
    numbers.emplace(kiln_program_result(program, i)->name, i);
    if (outputs.empty()) wanted.push_back({i, is_binary});
  }
  std::vector<bool> is_wanted(kiln_program_result_count(program));
  for (const json& output : outputs) {
    const auto found = numbers.find(Member(output, "name"));
    if (found == numbers.end()) Refuse("there is no output " + Excerpt(Member(output, "name")));
    for (const char* extension : {"classification", "shared_memory_region"}) {
      if (!Parameter(output, extension).is_null())
        Refuse(std::string("this server does not offer ") + extension);
    }
    if (!is_wanted[found->second])
      wanted.push_back({found->second, Flag(output, "binary_data", is_binary)});
    is_wanted[found->second] = true;
  }
  return wanted;
}

}  // namespace

Body ModelMetadata(const std::string& name, const Model& model) {
  json inputs = json::array(), outputs = json::array();
  const kiln_program* program = model.program();
  const auto describe = [&](const kiln_buffer_info* info) {
    return Describe(*info, DeclaredShape(program, *info));
  };
  for (size_t i = 0; i < InputCount(program); ++i)
    inputs.push_back(describe(kiln_program_argument(program, i)));
  for (size_t i = 0; i < kiln_program_result_count(program); ++i)
    outputs.push_back(describe(kiln_program_result(program, i)));
  return {Text({{"name", name}, {"platform", "kiln"}, {"inputs", inputs}, {"outputs", outputs}})};
}

Body Infer(const std::string& name, Model& model, const Body& body) {
  const kiln_program* program = model.program();
  const std::string_view bytes = body.bytes;
  const size_t json_bytes = body.json_bytes.value_or(bytes.size());
  if (json_bytes > bytes.size()) Refuse("the body is shorter than the JSON that it announces");
  const json request = Parse(bytes.substr(0, json_bytes));
  auto [arguments, sizes] =
      ReadInputs(Member(request, "inputs"), bytes.substr(json_bytes), program);
  const std::vector<Wanted> wanted = WantedResults(request, program);

  const std::vector<Array> results = model.Run(std::move(arguments), sizes);
  json response = {{"model_name", name}, {"outputs", json::array()}};
  if (request.contains("id")) response["id"] = request["id"];
  for (const auto& [i, is_binary] : wanted) {
    const kiln_buffer_info& info = *kiln_program_result(program, i);
    json& output = response["outputs"].emplace_back(Describe(info, sizes.ShapeOf(info)));
    if (is_binary) {
      output["parameters"]["binary_data_size"] = results[i].size();
      continue;
    }
    const Datatype& type = DatatypeOf(info);
    json& data = output["data"] = json::array();
    for (size_t at = 0; at < results[i].size(); at += type.bytes)
      data.push_back(type.write(&results[i][at]));
  }
  Body answer = {Text(response)};
  for (const auto& [i, is_binary] : wanted) {
    if (!is_binary) continue;
    answer.json_bytes = answer.json_bytes.value_or(answer.bytes.size());
    answer.bytes.append(results[i].data(), results[i].size());
  }
  return answer;
}

Body ErrorBody(const std::string& cause) { return {Text({{"error", cause}})}; }
