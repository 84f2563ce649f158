#include "stub/trace/own_code.hpp"

#include <algorithm>

#include "targets/image/elf.hpp"

namespace stub::trace {
namespace {

using targets::image::Symbol;

// A static link puts the program's objects between the compiler's start-up code and the C library, whose first
// function has a reserved name. Only `main` may lie elsewhere.
std::vector<std::pair<Address, Address>> own_ranges(std::vector<Symbol> symbols, Address bias) {
    std::sort(symbols.begin(), symbols.end(), [](const Symbol& a, const Symbol& b) { return a.address < b.address; });
    const auto named = [&](std::string_view name) {
        return std::find_if(symbols.begin(), symbols.end(), [&](const Symbol& symbol) { return symbol.name == name; });
    };
    const bool is_mingw = named("__tmainCRTStartup") != symbols.end();
    const auto start_up_end = named(is_mingw ? "__gcc_deregister_frame" : "frame_dummy");
    if (start_up_end == symbols.end() || (!is_mingw && named("__libc_start_main") == symbols.end())) return {};
    const auto first = start_up_end + 1;
    const auto last = std::find_if(first, symbols.end(), [](const Symbol& symbol) {
        return symbol.kind == Symbol::Kind::Function && symbol.name.starts_with("__") &&
               !symbol.name.starts_with("__x86");
    });
    if (last == symbols.end()) return {};
    std::vector<std::pair<Address, Address>> ranges{{first->address + bias, last->address + bias}};
    if (const auto main = named("main"); main != symbols.end())
        ranges.emplace_back(main->address + bias, main->address + bias + main->size);
    return ranges;
}

}  // namespace

OwnCode::OwnCode(stack::Inspector& inspector, bool is_all)
    : inspector_(inspector),
      is_all_(is_all),
      program_(inspector.machine.environment().modules(inspector.machine).at(0)),
      entry_(inspector.machine.state().pc) {
    auto bytes = inspector.guest.symbols().completed_file(program_);
    if (!bytes) bytes = inspector.machine.environment().read_file(inspector.machine, program_.path).bytes;
    if (!bytes) return;
    const targets::image::Elf elf = targets::image::read_elf(bytes, program_.path);
    if (!elf.interpreter.empty()) entry_ = elf.entry + program_.bias;
    const std::vector<Symbol> symbols = targets::image::read_symbols(elf);
    ranges_ = own_ranges(symbols, program_.bias);
    for (const Symbol& symbol : symbols) {
        if (symbol.kind == Symbol::Kind::Function && holds(symbol.address + program_.bias))
            functions_.push_back(symbol.address + program_.bias);
    }
    std::sort(functions_.begin(), functions_.end());
}

bool OwnCode::holds(Address pc) {
    if (is_all_) return true;
    if (pc >= program_.start && pc < program_.end) {
        return ranges_.empty() || std::any_of(ranges_.begin(), ranges_.end(), [&](const auto& range) {
                   return pc >= range.first && pc < range.second;
               });
    }
    const auto [entry, is_new] = known_.try_emplace(cpu::align_down(pc, cpu::kPageSize));
    if (is_new) entry->second = !inspector_.names.module_at(pc);
    return entry->second;
}

bool OwnCode::is_called_by(Address entry) { return is_all_ || (holds(entry) && !inspector_.names.is_stub(entry)); }

}  // namespace stub::trace
