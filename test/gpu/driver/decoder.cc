#include "gpu/driver/decoder.h"

#include <algorithm>
#include <charconv>

#include "gpu/driver/error.h"

namespace kiln::stand_in {
namespace {

constexpr std::pair<std::string_view, Slot> kSpecialRegisters[] = {
    {"%tid.x", kThreadSlot},
    {"%tid.y", kThreadSlot + 1},
    {"%tid.z", kThreadSlot + 2},
    {"%ntid.x", kThreadsSlot},
    {"%ntid.y", kThreadsSlot + 1},
    {"%ntid.z", kThreadsSlot + 2},
    {"%ctaid.x", kBlockSlot},
    {"%ctaid.y", kBlockSlot + 1},
    {"%ctaid.z", kBlockSlot + 2},
    {"%nctaid.x", kBlocksSlot},
    {"%nctaid.y", kBlocksSlot + 1},
    {"%nctaid.z", kBlocksSlot + 2},
    {"%laneid", kLaneSlot},
    {"%warpid", kWarpSlot},
    {"_", kSinkSlot},
    {"%dynamic_smem_size", kDynamicSharedSlot}};

// Returns where the bytes start.
uint64_t Reserve(uint64_t& size, uint64_t bytes, uint64_t alignment) {
  size = (size + alignment - 1) / alignment * alignment + bytes;
  return size - bytes;
}

const Step* Jump(const Step& step, uint64_t*, Thread&) { return &step + step.offset; }

template <bool kWhen>
const Step* JumpIf(const Step& step, uint64_t* slots, Thread&) {
  if (FromSlot<bool>(slots[step.slots[0]]) != kWhen) [[unlikely]]
    return &step + 1;
  return &step + step.offset;
}

}  // namespace

Kernel Decode(const Ptx& ptx, const Function& entry, const Globals& globals) {
  return std::move(Decoder(ptx, entry, globals).kernel());
}

Decoder::Decoder(const Ptx& ptx, const Function& entry, const Globals& globals)
    : ptx_(ptx), globals_(globals), scopes_(1) {
  kernel_.name = entry.name;
  kernel_.required_threads = entry.required_threads;
  kernel_.max_threads = entry.max_threads;
  AddSlots(kFixedSlots, kPoison);
  dynamic_shared_ = AddSlots(1, 0);
  for (auto [name, slot] : kSpecialRegisters) scopes_[0].symbols[name] = {.slot = slot, .bits = 32};
  scopes_[0].symbols["WARP_SZ"] = {Constant(kWarpSize), Space::kConst};
  for (const Variable& parameter : entry.parameters) {
    kernel_.parameters.push_back({Declare(parameter) - kLocalStart, parameter.bytes});
  }
  DecodeBody(entry);
  Emit({[](const Step&, uint64_t*, Thread& thread) { return thread.block->Exit(thread); }});
  uint64_t& shared_bytes = kernel_.static_shared_bytes;
  kernel_.slots[dynamic_shared_] = kSharedStart + Reserve(shared_bytes, 0, dynamic_alignment_);
  Require(shared_bytes <= kDefaultSharedBytes, "too much shared data", Result::kInvalidPtx);
  kernel_.max_dynamic_shared_bytes = kDefaultSharedBytes - shared_bytes;
}

Slot Decoder::AddSlots(uint32_t count, uint64_t bits) {
  kernel_.slots.insert(kernel_.slots.end(), count, bits);
  return kernel_.slots.size() - count;
}

// Returns its address, if it has one.
uint64_t Decoder::Declare(const Variable& variable) {
  Symbol& symbol = scopes_.back().symbols[variable.name] = {.space = variable.space};
  uint64_t address = 0;
  if (variable.space == Space::kRegister) {
    Slot first = AddSlots(std::max(variable.numbered, 1u), kPoison);
    symbol = {.slot = first, .bits = variable.type.bits, .numbered = variable.numbered};
    return 0;
  }
  if (variable.space == Space::kShared && variable.bytes == 0) {
    dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
    symbol.slot = dynamic_shared_;
    return 0;
  }
  if (variable.space == Space::kShared) {
    address =
        kSharedStart + Reserve(kernel_.static_shared_bytes, variable.bytes, variable.alignment);
  } else if (variable.space == Space::kLocal || variable.space == Space::kParam) {
    address = kLocalStart + Reserve(kernel_.local_bytes, variable.bytes, variable.alignment);
  } else {
    auto global = globals_.find(variable.name);
    Require(global != globals_.end(), "a function declares global data", Result::kInvalidPtx);
    address = global->second;
  }
  symbol.slot = Constant(address);
  return address;
}

Decoder::Symbol Decoder::Find(std::string_view name) {
  size_t digits = name.find_last_not_of("0123456789") + 1;
  uint32_t number = UINT32_MAX;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    auto found = scope->symbols.find(name.substr(0, digits));
    if (found != scope->symbols.end() && number < found->second.numbered) {
      return {.slot = found->second.slot + number, .bits = found->second.bits};
    }
    found = scope->symbols.find(name);
    if (found != scope->symbols.end() && !found->second.numbered) return found->second;
  }
  // A variable of the module takes room only in the kernels that use it.
  auto variable = std::ranges::find(ptx_.variables, name, &Variable::name);
  if (variable == ptx_.variables.end()) Refuse("an operand is not declared");
  std::swap(scopes_.front(), scopes_.back());
  Declare(*variable);
  std::swap(scopes_.front(), scopes_.back());
  return scopes_.front().symbols[name];
}

void Decoder::DecodeBody(const Function& function) {
  ++depth_;
  for (const Statement& statement : function.body) {
    switch (statement.kind) {
      case Statement::kInstruction:
        DecodeInstruction(statement);
        break;
      case Statement::kLabel:
        scopes_.back().labels[statement.name] = kernel_.steps.size();
        break;
      case Statement::kTargets:
        scopes_.back().targets[statement.name] = &statement;
        break;
      case Statement::kDeclaration:
        for (const Variable& variable : statement.variables) Declare(variable);
        break;
      case Statement::kOpen:
        scopes_.emplace_back();
        break;
      case Statement::kClose:
        if (&statement == &function.body.back()) scopes_.back().labels[kEnd] = kernel_.steps.size();
        CloseScope();
    }
  }
  --depth_;
}

void Decoder::CloseScope() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (auto [step, label] : scope.branches) {
    if (auto found = scope.labels.find(label); found != scope.labels.end()) {
      kernel_.steps[step].offset = found->second - step;
    } else if (scopes_.size() > 1) {
      scopes_.back().branches.emplace_back(step, label);
    } else {
      Fail(Result::kInvalidPtx, "PTX line ", kernel_.steps[step].line, ": there is no such label");
    }
  }
}

void Decoder::DecodeInstruction(const Statement& statement) {
  statement_ = &statement;
  used_operands_ = used_temporaries_ = 0;
  applied_.reset();
  std::string_view rest = statement.name;
  opcode_ = rest.substr(0, rest.find('.'));
  modifiers_.clear();
  for (rest.remove_prefix(opcode_.size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }

  size_t first = kernel_.steps.size();
  bool skips = statement.guard && !Is("bra");
  if (statement.guard) {
    bool when = statement.guard->negated == skips;
    Emit({when ? JumpIf<true> : JumpIf<false>, {Find(statement.guard->name).slot}});
  }
  if (Is("bra")) {
    Take("uni");
    if (!statement.guard) Emit({Jump});
    scopes_.back().branches.emplace_back(first, operand(0).name);
  } else if (!DecodeControl(*this) && !DecodeMemory(*this) && !DecodeMove(*this) &&
             !DecodeConvert(*this) && !DecodeWarp(*this) && !DecodeMatrix(*this) &&
             !DecodeCompare(*this) && !DecodeFloat(*this) && !DecodeBits(*this) &&
             !DecodeInteger(*this)) {
    Refuse("the stand-in does not know this instruction");
  }
  Expect(modifiers_.empty() && used_operands_ == operand_count());
  if (skips) kernel_.steps[first].offset = kernel_.steps.size() - first;
}

bool Decoder::Has(std::string_view modifier) const {
  return std::ranges::count(modifiers_, modifier) != 0;
}

bool Decoder::Take(std::string_view modifier) {
  auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::TakeOneOf(std::initializer_list<std::string_view> modifiers) {
  auto found = std::ranges::find_if(modifiers, [&](std::string_view m) { return Take(m); });
  return found == modifiers.end() ? -1 : found - modifiers.begin();
}

Space Decoder::TakeSpace() {
  for (std::string_view modifier : modifiers_) {
    if (auto space = SpaceNamed(modifier); space && Take(modifier)) return *space;
  }
  return Space::kGeneric;
}

Type Decoder::TakeType() {
  for (std::string_view modifier : modifiers_) {
    if (auto type = TypeNamed(modifier); type && Take(modifier)) return *type;
  }
  Refuse();
}

bool Decoder::HasFloatType() const {
  return !modifiers_.empty() && TypeNamed(modifiers_.back()).value_or(Type()).IsFloat();
}

void Decoder::Refuse(const char* why) const {
  Fail(Result::kInvalidPtx, kernel_.name, ", PTX line ", statement_->line, ": ",
       std::string(statement_->name), ": ", why);
}

const Operand& Decoder::operand(int index) {
  Expect(index < operand_count());
  used_operands_ = std::max(used_operands_, index + 1);
  return statement_->operands[index];
}

std::vector<Operand> Decoder::Elements(int index) {
  const Operand& whole = operand(index);
  return whole.kind >= Operand::kList ? whole.elements : std::vector{whole};
}

Slot Decoder::Read(const Operand& operand) {
  Expect(operand.kind == Operand::kValue);
  if (operand.name.empty()) {
    if (operand.float_bits == 64 && !statement_->name.ends_with("64")) Refuse("a wide literal");
    if (operand.float_bits == 32 && statement_->name.ends_with("f64")) Refuse("a narrow literal");
    return Constant(operand.number);
  }
  Slot slot = Find(operand.name).slot;
  if (operand.negated) return Apply([](bool a) { return !a; }, slot);
  if (operand.number == 0) return slot;
  return Apply([](uint64_t a, uint64_t b) { return a + b; }, slot, Constant(operand.number));
}

Slot Decoder::Register(const Operand& operand) {
  Expect(operand.kind == Operand::kValue && !operand.name.empty());
  Symbol symbol = Find(operand.name);
  Expect(symbol.space == Space::kRegister && symbol.slot >= kSinkSlot);
  return symbol.slot;
}

Slot Decoder::Constant(uint64_t bits) {
  auto [place, is_new] = constants_.try_emplace(bits);
  if (is_new) place->second = AddSlots(1, bits);
  return place->second;
}

Step Decoder::Addressing(int index, Space space) {
  const Operand& address = operand(index);
  Expect(address.kind == Operand::kAddress && !address.name.empty());
  Symbol base = Find(address.name);
  Step step = {.slots = {base.slot}, .offset = int64_t(address.number), .space = space};
  if (base.space != Space::kRegister) {
    Expect(space == base.space || space == Space::kGeneric);
    step.space = base.space;
  } else if (base.bits == 32) {
    step.slots[0] = Apply([](uint32_t a, uint32_t b) { return a + b; }, base.slot,
                          Constant(std::exchange(step.offset, 0)));
  }
  return step;
}

void Decoder::Emit(const Step& step) {
  kernel_.steps.emplace_back(step).line = statement_ ? statement_->line : 0;
  applied_.reset();
}

void Decoder::EmitWithList(Step::Run run, const std::vector<Slot>& list) {
  Emit({.run = run, .offset = int64_t(kernel_.lists.size())});
  kernel_.lists.insert(kernel_.lists.end(), list.begin(), list.end());
}

Slot Decoder::Temporary() {
  if (used_temporaries_ == temporaries_.size()) temporaries_.push_back(AddSlots(1, kPoison));
  return temporaries_[used_temporaries_++];
}

void Decoder::Assign(const Operand& destination, Slot value) {
  if (applied_ != value) Apply([](uint64_t a) { return a; }, value);
  kernel_.steps.back().slots[0] = Register(destination);
  applied_.reset();
}

void Decoder::Branch(std::string_view label) {
  scopes_.back().branches.emplace_back(kernel_.steps.size(), label);
  Emit({Jump});
}

const std::vector<Operand>& Decoder::Targets(std::string_view label) const {
  auto found = scopes_.back().targets.find(label);
  Expect(found != scopes_.back().targets.end());
  return found->second->operands;
}

bool Decoder::Inline(std::string_view name, const std::vector<Operand>& results,
                     const std::vector<Operand>& arguments) {
  auto callee = std::ranges::find_if(
      ptx_.functions, [&](const Function& f) { return f.name == name && !f.body.empty(); });
  if (callee == ptx_.functions.end()) return false;
  if (depth_ > 16) Refuse("the stand-in cannot recurse");
  Scope scope;
  auto bind = [&](const std::vector<Variable>& formal, const std::vector<Operand>& actual) {
    Expect(formal.size() == actual.size());
    for (size_t i = 0; i < formal.size(); ++i) scope.symbols[formal[i].name] = Find(actual[i].name);
  };
  bind(callee->results, results);
  bind(callee->parameters, arguments);
  scopes_.push_back(std::move(scope));
  DecodeBody(*callee);  // Its last instruction now stands as the one that has been decoded.
  CloseScope();
  return true;
}

}  // namespace kiln::stand_in
