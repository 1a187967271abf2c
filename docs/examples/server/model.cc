#include "model.h"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

#include "absl/strings/str_replace.h"
#include "private_files.h"

namespace {

namespace fs = std::filesystem;

const kiln_program* FindProgram(void* library, const std::string& wanted) {
  auto* list = static_cast<const kiln_program* const*>(dlsym(library, "kiln_library_programs"));
  if (list == nullptr) throw std::runtime_error("the library was not written by hlo-compile");
  if (wanted.empty() && list[1] == nullptr) return list[0];
  std::string names;
  for (; *list != nullptr; ++list) {
    if (wanted == kiln_program_name(*list)) return *list;
    names += std::string(" ") + kiln_program_name(*list);
  }
  throw std::runtime_error("write LIBRARY.so:PROGRAM, with one of" + names);
}

std::vector<void*> AddressesOf(std::vector<Array>& arrays) {
  std::vector<void*> addresses;
  for (Array& array : arrays) addresses.push_back(array.data());
  return addresses;
}

}  // namespace

Model::Model(const std::string& source) {
  const size_t colon = fs::exists(source) ? source.npos : source.rfind(':');
  const std::string path = source.substr(0, colon);
  const std::string wanted = colon == source.npos ? "" : source.substr(colon + 1);

  library_ = LoadPrivateLibrary(path);
  program_ = FindProgram(library_.get(), wanted);
  const char* compiled = kiln_program_weights_path(program_);
  if (compiled == nullptr) {
    idle_.push_back(NewContext());
    return;
  }
  // Either place may hold the weights of another version, which the runtime refuses.
  std::vector<fs::path> places = {compiled};
  const fs::path beside = fs::path(path).replace_filename(places[0].filename());
  if (beside != places[0]) places.push_back(beside);
  std::string causes;
  for (const fs::path& place : places) {
    try {
      weights_ = OpenPrivateFile(place);
      weights_name_ = place;
      idle_.push_back(NewContext());
      return;
    } catch (const std::runtime_error& error) {
      causes += (causes.empty() ? "" : "; ") + std::string(error.what());
    }
  }
  throw std::runtime_error(causes);
}

Model::Context Model::NewContext() const {
  const std::string weights =
      weights_ ? "/proc/self/fd/" + std::to_string(fileno(weights_.get())) : "";
  char cause[512] = "";
  kiln_options options = {};
  options.size = sizeof options;
  options.weights_path = weights_ ? weights.c_str() : nullptr;
  options.error = cause;
  options.error_bytes = sizeof cause;
  kiln_context* context = nullptr;
  if (kiln_context_create(program_, &options, &context) == KILN_OK)
    return {context, kiln_context_destroy};
  if (!weights_) throw std::runtime_error(cause);
  throw std::runtime_error(absl::StrReplaceAll(cause, {{weights, weights_name_}}));
}

Model::Context Model::TakeContext() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    Context context = std::move(idle_.back());
    idle_.pop_back();
    return context;
  }
  return NewContext();
}

std::vector<Array> Model::Run(std::vector<Array> arguments, const Sizes& sizes) {
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = sizes.Pad(*kiln_program_argument(program_, i), std::move(arguments[i]));
  std::vector<void*> inputs = AddressesOf(arguments);
  for (const int32_t& size : sizes.values()) inputs.push_back(const_cast<int32_t*>(&size));
  // A result that aliases an argument takes its bytes, which do not move.
  std::vector<Array> results;
  for (size_t i = 0; i < kiln_program_result_count(program_); ++i) {
    const kiln_buffer_info& info = *kiln_program_result(program_, i);
    results.push_back(info.alias >= 0 ? std::move(arguments[info.alias])
                                      : Array(sizes.RoomOf(info)));
  }

  Context context = TakeContext();
  const int status = kiln_run(context.get(), inputs.data(), AddressesOf(results).data());
  const std::string cause = status != KILN_OK ? kiln_context_error(context.get()) : "";
  {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(context));
  }
  if (status == KILN_CHECK_FAILED) throw std::invalid_argument(cause);
  if (status != KILN_OK) throw std::runtime_error(cause);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = sizes.Crop(*kiln_program_result(program_, i), std::move(results[i]));
  return results;
}
