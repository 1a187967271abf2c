#include "passes/pipeline.h"

#include <algorithm>
#include <exception>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "ir/status.h"

namespace kiln {
namespace {

// Each round leaves a correct module, so stopping early costs only optimisation.
constexpr size_t kMaxRounds = 12;

void AddNamedSteps(const Step& step, std::vector<const Step*>& all) {
  const auto has_name = [&](const Step* other) { return other->pass.name == step.pass.name; };
  if (!step.pass.name.empty() && std::ranges::none_of(all, has_name)) all.push_back(&step);
  for (const Step& inner : step.steps) AddNamedSteps(inner, all);
}

bool Holds(const Step& step, const std::string& name) {
  return step.pass.name == name ||
         std::ranges::any_of(step.steps, [&](const Step& inner) { return Holds(inner, name); });
}

// Passes that share a place keep their order, and none comes between a check and what it guards.
void InsertAt(size_t at, Pipeline& steps, const Step& added) {
  while (at < steps.size() && steps[at].is_users && steps[at].pass.place == added.pass.place) ++at;
  while (at > 0 && !steps[at - 1].pass.run && steps[at - 1].pass.needs) --at;
  steps.insert(steps.begin() + at, added);
}

// `group` holds `anchor`.
void InsertOnce(const Step& added, const std::string& anchor, bool before, Step& group) {
  Pipeline& steps = group.steps;
  const bool is_anchor = group.pass.name == anchor;
  size_t i = before ? 0 : steps.size() - 1;
  while (!is_anchor && !Holds(steps[i], anchor)) before ? ++i : --i;
  if (steps[i].steps.empty() || steps[i].repeats) return InsertAt(before ? i : i + 1, steps, added);
  InsertOnce(added, is_anchor ? steps[i].pass.name : anchor, before, steps[i]);
}

void InsertAfterEach(const Step& added, const std::string& anchor, Step& group) {
  if (group.pass.name == anchor) return InsertOnce(added, anchor, false, group);
  for (size_t i = group.steps.size(); i-- > 0;) {
    if (!group.steps[i].steps.empty()) {
      InsertAfterEach(added, anchor, group.steps[i]);
    } else if (group.steps[i].pass.name == anchor) {
      InsertAt(i + 1, group.steps, added);
    }
  }
}

absl::StatusOr<bool> RunUsers(const Pass& pass, HloModule& module, const PassOptions& options) try {
  return pass.run(module, options);
} catch (const std::exception& error) {
  return InvalidArgument("it threw ", error.what());
} catch (...) {
  return InvalidArgument("it threw");
}

class Execution {
 public:
  Execution(const PassRunner& runner, HloModule& module) : runner_(runner), module_(module) {}

  absl::Status RunEach(const Pipeline& steps) {
    for (const Step& step : steps) {
      is_trusted_ = false;
      KILN_RETURN_IF_ERROR(Run(step).status());
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<bool> Run(const Step& step) {
    if (step.is_needless != nullptr && step.is_needless(module_)) return false;
    const Pass& pass = step.pass;
    if (pass.needs && step.is_users) {
      KILN_RETURN_IF_ERROR(Blame(&step, pass.needs(module_), ""));
    } else if (pass.needs && (!is_trusted_ || suspect_ != nullptr || runner_.verifies_each)) {
      KILN_RETURN_IF_ERROR(Blame(suspect_, pass.needs(module_)));
      is_trusted_ = true;
    }
    if (!pass.run) return RunInOrder(step.steps, step.repeats ? kMaxRounds : 1);

    const absl::StatusOr<bool> changed = (step.is_users ? RunUsers(pass, module_, runner_.options)
                                                        : pass.run(module_, runner_.options));
    if (!changed.ok() && step.is_users) return Blame(&step, changed.status(), "");
    KILN_RETURN_IF_ERROR(changed.status());
    // A user's pass is checked whatever it says.
    if (step.is_users || (*changed && runner_.verifies_each))
      KILN_RETURN_IF_ERROR(Blame(&step, Verify(module_)));
    if (step.is_users && (*changed || suspect_ == nullptr)) suspect_ = &step;
    if (runner_.after_pass) runner_.after_pass(pass.name, *changed);
    return changed;
  }

  absl::StatusOr<bool> RunInOrder(const Pipeline& steps, size_t rounds) {
    bool any_changed = false;
    size_t quiet = 0;  // How many steps in a row have changed nothing.
    for (size_t i = 0; quiet < steps.size() && i < rounds * steps.size(); ++i) {
      KILN_ASSIGN_OR_RETURN(const bool changed, Run(steps[i % steps.size()]));
      quiet = changed ? 0 : quiet + 1;
      any_changed |= changed;
    }
    return any_changed;
  }

  static absl::Status Blame(const Step* step, const absl::Status& status,
                            const char* when = "after ") {
    if (step == nullptr || status.ok()) return status;
    absl::StatusCode code =
        absl::IsInternal(status) ? absl::StatusCode::kInvalidArgument : status.code();
    if (!step->is_users) code = absl::StatusCode::kInternal;
    absl::Status blamed(code, Concat(when, "the pass ", step->pass.name, ": ", status.message()));
    status.ForEachPayload(
        [&](auto key, const absl::Cord& place) { blamed.SetPayload(key, place); });
    return blamed;
  }

  const PassRunner& runner_;
  HloModule& module_;
  // Kiln's passes leave what the next one needs, so past one check they are trusted.
  bool is_trusted_ = false;
  // Of the user's passes that have run, the one that is likeliest at fault.
  const Step* suspect_ = nullptr;
};

}  // namespace

Step Group(std::string name, std::string summary, Pipeline steps) {
  Step group = Pass{std::move(name), std::move(summary)};
  group.steps = std::move(steps);
  return group;
}

Step UntilStable(Pipeline steps) {
  Step group = Group("", "", std::move(steps));
  group.repeats = true;
  return group;
}

std::vector<const Step*> NamedSteps(const Step& whole) {
  std::vector<const Step*> all;
  AddNamedSteps(whole, all);
  return all;
}

absl::Status Place(const Pass& pass, Step& whole) {
  const std::string what = Concat("the pass '", absl::CEscape(pass.name), "' ");
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  if (pass.name.empty() || !std::ranges::all_of(pass.name, is_plain) || Holds(whole, pass.name))
    return InvalidArgument(what, "needs a name of its own, of letters, digits, - and _");
  if (!pass.run) return InvalidArgument(what, "has nothing to run");
  const auto [side, anchor] =
      std::pair<std::string, std::string>(absl::StrSplit(pass.place, absl::MaxSplits(':', 1)));
  if ((side != "before" && side != "after" && side != "with") || anchor.empty() ||
      !Holds(whole, anchor)) {
    return InvalidArgument(
        what, "cannot run '", absl::CEscape(pass.place),
        "': a place is before:, after: or with:, and a name from hlo-opt --list-passes");
  }
  Step added = pass;
  added.is_users = true;
  const auto holds_anchor = [&, &anchor = anchor](const Step& step) { return Holds(step, anchor); };
  Step& scope =
      whole.pass.name == anchor ? whole : *std::ranges::find_if(whole.steps, holds_anchor);
  side == "with" ? InsertAfterEach(added, anchor, scope)
                 : InsertOnce(added, anchor, side == "before", scope);
  return absl::OkStatus();
}

absl::Status PassRunner::Run(const Pipeline& steps, HloModule& module) const {
  return Execution(*this, module).RunEach(steps);
}

}  // namespace kiln
