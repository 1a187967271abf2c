// Runs f32 inputs through each compiled unary function, and compares the results with libm's in
// f64.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "ir/status.h"
#include "kiln/compiler.h"
#include "service/command_line.h"

namespace kiln {
namespace {

constexpr char kUsage[] = R"(Usage: math-accuracy [OPCODE...]

Prints the worst error, in units in the last place, of each named unary f32 function, or of all.
Fails if one is over its budget.
)";

struct Function {
  const char* opcode;
  double (*reference)(double);
  double budget;
};

constexpr Function kFunctions[] = {
    {"exponential", exp, 2},
    {"exp2", exp2, 2},
    {"exponential-minus-one", expm1, 2},
    {"log", log, 2},
    {"log2", log2, 2},
    {"log-plus-one", log1p, 2},
    {"logistic", [](double x) { return 1 / (1 + exp(-x)); }, 3},
    {"tanh", tanh, 3},
    {"erf", erf, 2},
    {"rsqrt", [](double x) { return 1 / sqrt(x); }, 2},
    {"sine", sin, 2},
    {"cosine", cos, 2},
    {"tan", tan, 1},
    {"sqrt", sqrt, 0.5},
    {"cbrt", cbrt, 1},
    {"asin", asin, 1},
    {"acos", acos, 1},
    {"atan", atan, 1},
    {"sinh", sinh, 1},
    {"cosh", cosh, 1},
    {"asinh", asinh, 1},
    {"acosh", acosh, 1},
    {"atanh", atanh, 1},
};

constexpr int64_t kBatch = 4096;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kSmallestNormal = std::numeric_limits<float>::min();

struct Worst {
  double ulps = 0;
  float input = 0;

  void Note(Worst other) {
    if (other.ulps > ulps) *this = other;
  }
};

// A wrong NaN, infinity or sign is an infinite error.
double Ulps(float result, double exact) {
  if (std::isnan(exact)) return std::isnan(result) ? 0 : kInfinity;
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(result) || std::signbit(result) != std::signbit(exact)) return kInfinity;
  if (std::isinf(rounded) || std::isinf(result)) return result == rounded ? 0 : kInfinity;
  constexpr uint64_t kExponentField = uint64_t{0x7FF} << 52;
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & kExponentField);
  return std::abs(result - exact) / (std::max<double>(binade, kSmallestNormal) * 0x1p-23);
}

bool IsDenormal(double x) { return x != 0 && std::abs(x) < kSmallestNormal; }

// The same where denormals may be taken as zero. So may a result that rounds to the next number up.
double UlpsIfFlushed(const Function& function, float input, float result, double exact) {
  const auto flushed = [](double x) { return std::copysign(0.0, x); };
  double ulps = Ulps(result, exact);
  if (IsDenormal(exact * (1 - 0x1p-22))) ulps = std::min(ulps, Ulps(result, flushed(exact)));
  if (IsDenormal(input)) ulps = std::min(ulps, Ulps(result, function.reference(flushed(input))));
  return ulps;
}

// One thread's share of the sweep of one function.
class Sweeper {
 public:
  Sweeper(const Function& function, const std::vector<CompileOptions>& variants)
      : function_(function), variants_(variants), worst_(variants.size()) {}

  absl::Status Compile() {
    KILN_ASSIGN_OR_RETURN(
        std::unique_ptr<HloModule> module,
        ParseModule(
            absl::StrFormat("HloModule m\nENTRY e {\n x = f32[%d] parameter(0)\n ROOT y = %s(x)\n}",
                            kBatch, function_.opcode)));
    for (const CompileOptions& options : variants_) {
      KILN_ASSIGN_OR_RETURN(executables_.emplace_back(),
                            Executable::Compile(*module, options, {.threads = 1}));
    }
    return absl::OkStatus();
  }

  // Takes batches of bit patterns from `next_batch` until none is left.
  void Sweep(std::atomic<int64_t>& next_batch, int64_t stride) {
    std::vector<float> inputs(kBatch);
    for (int64_t first; (first = next_batch++ * kBatch * stride) <= UINT32_MAX;) {
      for (int64_t i = 0; i < kBatch; ++i) {
        inputs[i] = std::bit_cast<float>(static_cast<uint32_t>(first + i * stride));
      }
      Check(inputs);
    }
  }

  // The reference costs the most, so all variants share it.
  void Check(std::vector<float>& inputs) {
    std::transform(inputs.begin(), inputs.end(), exact_.begin(), function_.reference);
    for (size_t v = 0; v < variants_.size(); ++v) {
      void* const arguments[] = {inputs.data()};
      void* const results[] = {results_.data()};
      KILN_CHECK(executables_[v]->RunOnBuffers(arguments, results).ok());
      for (int64_t i = 0; i < kBatch; ++i) {
        double ulps = Ulps(results_[i], exact_[i]);
        if (ulps <= worst_[v].ulps) continue;
        if (!variants_[v].strict_numerics) {
          ulps = UlpsIfFlushed(function_, inputs[i], results_[i], exact_[i]);
        }
        worst_[v].Note({ulps, inputs[i]});
      }
    }
  }

  Worst worst(size_t variant) const { return worst_[variant]; }

 private:
  const Function& function_;
  const std::vector<CompileOptions>& variants_;
  std::vector<std::unique_ptr<Executable>> executables_;
  std::vector<Worst> worst_;
  std::vector<float> results_ = std::vector<float>(kBatch);
  std::vector<double> exact_ = std::vector<double>(kBatch);
};

// What a stride would step over.
std::vector<float> SpecialInputs() {
  std::vector<float> inputs;
  for (float x : {0.0F, 1.0F, kInfinity, kSmallestNormal, std::numeric_limits<float>::max()}) {
    for (float near : {std::nextafter(x, 0.0F), x, std::nextafter(x, kInfinity)}) {
      inputs.insert(inputs.end(), {near, -near});
    }
  }
  inputs.resize(kBatch, std::numeric_limits<float>::quiet_NaN());
  return inputs;
}

// Prints a line for each variant, and says whether all are within budget.
absl::StatusOr<bool> Measure(const Function& function, const std::vector<CompileOptions>& variants,
                             int stride, int thread_count) {
  std::vector<Sweeper> sweepers;
  for (int i = 0; i < thread_count; ++i) {
    KILN_RETURN_IF_ERROR(sweepers.emplace_back(function, variants).Compile());
  }
  std::vector<float> specials = SpecialInputs();
  sweepers[0].Check(specials);
  std::atomic<int64_t> next_batch = 0;
  std::vector<std::thread> threads;
  threads.reserve(sweepers.size());
  for (Sweeper& sweeper : sweepers)
    threads.emplace_back([&] { sweeper.Sweep(next_batch, stride); });
  for (std::thread& thread : threads) thread.join();

  bool within_budget = true;
  for (size_t v = 0; v < variants.size(); ++v) {
    Worst worst;
    for (const Sweeper& sweeper : sweepers) worst.Note(sweeper.worst(v));
    const bool is_over = worst.ulps > function.budget;
    within_budget = within_budget && !is_over;
    Print(absl::StrFormat("%-22s %-10s %-8s %.3f ULP at %.9g%s\n", function.opcode, variants[v].cpu,
                          variants[v].strict_numerics ? "strict" : "default", worst.ulps,
                          worst.input, is_over ? ", over budget" : ""));
  }
  return within_budget;
}

absl::Status Run(const std::vector<std::string>& opcodes, const std::string& cpus, int stride,
                 int threads) {
  if (stride == 0 || threads == 0) return InvalidArgument("--stride and --threads start at 1");
  std::vector<Function> functions;
  for (const std::string& opcode : opcodes) {
    const Function* function = std::find_if(std::begin(kFunctions), std::end(kFunctions),
                                            [&](const Function& f) { return f.opcode == opcode; });
    if (function == std::end(kFunctions)) return InvalidArgument("no reference for '", opcode, "'");
    functions.push_back(*function);
  }
  if (opcodes.empty()) functions.assign(std::begin(kFunctions), std::end(kFunctions));

  std::vector<CompileOptions> variants;
  for (const std::string& cpu : std::vector<std::string>(absl::StrSplit(cpus, ','))) {
    for (bool strict : {false, true}) variants.push_back({.cpu = cpu, .strict_numerics = strict});
  }
  int failures = 0;
  for (const Function& function : functions) {
    KILN_ASSIGN_OR_RETURN(bool within_budget, Measure(function, variants, stride, threads));
    failures += within_budget ? 0 : 1;
  }
  return failures == 0 ? absl::OkStatus() : Internal(failures, " functions are over budget");
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  kiln::ModuleFlags unused;
  std::string cpus = "native";
  int stride = 1;
  int threads = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  return kiln::RunTool(
      argc, argv, kiln::kUsage,
      {{"cpu", "A,B", "The CPUs to compile for; this one must run them all", &cpus},
       {"stride", "N", "Try every Nth bit pattern, not all", &stride},
       {"threads", "N", "Default: one for each CPU", &threads}},
      unused, kiln::OptionScope::kRunning, [&](const std::vector<std::string>& opcodes) {
        return kiln::Run(opcodes, cpus, stride, threads);
      });
}
