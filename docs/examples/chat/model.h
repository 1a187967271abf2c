// The two compiled entry points, and the cache that they share.
#ifndef KILN_EXAMPLES_CHAT_MODEL_H_
#define KILN_EXAMPLES_CHAT_MODEL_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "chat.h"  // Written by hlo-compile.

// Both take the cache's arrays, the tokens and their start, and prefill then takes their number.
// Both give the scores and the cache. Models differ in those arrays, so this asks the program.
class Model {
 public:
  Model(const std::string& weights, size_t threads)
      : prefill_(Open(chat_prefill_program, weights, threads)),
        decode_(Open(chat_decode_program, weights, threads)) {
    results_.push_back(scores_.data());
    for (size_t i = 0; i + 1 < kiln_program_result_count(&chat_decode_program); ++i) {
      // calloc touches no page before a token needs it.
      size_t bytes = kiln_program_argument(&chat_decode_program, i)->bytes, room = bytes + kLine;
      void* array = cache_.emplace_back(std::calloc(room, 1), std::free).get();
      if (array == nullptr) throw std::bad_alloc();
      // As both an argument and a result, it is updated in place.
      arguments_.push_back(std::align(kLine, bytes, array, room));
      results_.push_back(array);
    }
  }

  // How many tokens it has read, and the most that it can.
  int64_t length() const { return length_; }
  static int64_t context() { return kiln_program_argument(&chat_decode_program, 0)->dims[2]; }

  void Forget() { length_ = 0; }

  // Returns a score for each token that may follow these.
  std::span<const float> Read(std::span<int64_t> tokens) {
    const size_t most = kiln_program_symbol(&chat_prefill_program, 0)->most;
    while (!tokens.empty()) {
      auto count = static_cast<int32_t>(std::min(tokens.size(), most));
      arguments_.resize(cache_.size());
      arguments_.insert(arguments_.end(), {tokens.data(), &length_, &count});
      kiln_context* entry = count == 1 ? decode_.get() : prefill_.get();
      if (kiln_run(entry, arguments_.data(), results_.data()) != KILN_OK)
        throw std::runtime_error(kiln_context_error(entry));
      length_ += count;
      tokens = tokens.subspan(count);
    }
    return scores_;
  }

 private:
  using Context = std::unique_ptr<kiln_context, decltype(&kiln_context_destroy)>;
  static constexpr size_t kLine = 64;

  static Context Open(const kiln_program& program, const std::string& weights, size_t threads) {
    char error[512];
    kiln_options options = {};
    options.size = sizeof options;
    options.threads = threads;
    options.weights_path = weights.c_str();
    options.error = error;
    options.error_bytes = sizeof error;
    kiln_context* context = nullptr;
    if (kiln_context_create(&program, &options, &context) != KILN_OK)
      throw std::runtime_error(error);
    return {context, kiln_context_destroy};
  }

  Context prefill_, decode_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> cache_;
  std::vector<float> scores_ =
      std::vector<float>(kiln_program_result(&chat_decode_program, 0)->bytes / sizeof(float));
  std::vector<void*> arguments_, results_;
  int64_t length_ = 0;
};

#endif  // KILN_EXAMPLES_CHAT_MODEL_H_
