#include "targets/launch/begin.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "targets/analysis/symbols.hpp"
#include "targets/config/numbers.hpp"
#include "targets/files/redirection.hpp"
#include "targets/files/standard_streams.hpp"
#include "targets/hooks/caller.hpp"
#include "targets/hooks/hooks.hpp"
#include "targets/hooks/libc.hpp"
#include "targets/hooks/sites.hpp"
#include "targets/image/symbol_list.hpp"
#include "targets/launch/objects.hpp"
#include "targets/linux/router/layout.hpp"
#include "targets/spim/loader.hpp"
#include "targets/windows/system.hpp"

namespace targets {
namespace {

using namespace hooks;

template <class Action>
void for_option(std::string_view option, Action action) try {
    action();
} catch (const std::runtime_error& cause) {
    throw std::runtime_error(fmt::format("{}: {}", option, cause.what()));
}

Hooks::Names read_names(const Machine& machine, const LaunchOptions& options) {
    Hooks::Names names;
    const bool is_linux = machine.inspection().is_linux();
    if (is_linux && !options.base.empty())
        names.image_base = parse_address(options.base, machine.traits().address_bits);
    if (options.symbols.empty()) return names;
    const Module program = machine.inspection().modules(machine).at(0);
    if (program.path == kCallerPath) {
        throw std::runtime_error("--symbols cannot name a shared library's functions; call them by address");
    }
    const image::Elf elf = image::read_elf(machine.inspection().read_file(machine, program.path).bytes, program.path);
    for (const image::Symbol& symbol : image::read_symbol_list(options.symbols, elf)) {
        names.symbols[symbol.name] = symbol.address + program.bias;
    }
    return names;
}

void install_hooks(Machine& machine, const LaunchOptions& options, bool is_windows) {
    const abi::Convention* convention = &abi::default_convention(machine.traits().model.abi, is_windows);
    if (const abi::Convention* own = spim::convention_of(machine)) convention = own;
    // i386 code mixes conventions, and a system has its own, but 64-bit firmware keeps to the one that the user knows.
    if (!options.plan.abi.empty()) {
        for_option("--abi", [&] {
            const abi::Convention& chosen = abi::find_convention(options.plan.abi, machine.traits().model.abi);
            if (!abi::callees_may_pop(chosen.abi) && !is_windows && !machine.inspection().is_linux())
                convention = &chosen;
        });
    }
    Runtime runtime{.streams = files::open_outputs(options), .is_microsoft = is_windows};
    machine.set_hooks(std::make_unique<Hooks>(*convention, std::move(runtime), read_names(machine, options)));
    if (!linux::has_router_options(options)) return;
    if (!machine.inspection().is_linux())
        throw std::runtime_error("only a Linux program has a router's devices; leave --nvram, --mtd and [[ioctl]] out");
    if (!options.nvram.empty()) hooks_of(machine).follow_loader(machine);
}

// Such a hook prints on emustub's own streams, and not through the guest's descriptors.
void check_printing_hooks(const LaunchOptions& options) {
    for (const Hook& hook : options.plan.hooks) {
        const int stream = stream_of_function(hook.like);
        for (const Redirection& redirection : options.redirections) {
            if (redirection.descriptor == stream)
                files::refuse(redirection, fmt::format("the hook at {} prints on emustub's own stream", hook.at));
        }
    }
}

void add_hook(Machine& machine, const Hook& hook) {
    hooks_of(machine).check(machine, hook);
    hooks_of(machine).add(machine, hook);
}

void add_patches(Machine& machine, const Plan& plan) {
    for (const auto& patch : plan.patches)
        for_option("--patch", [&] { hooks_of(machine).add_patch(machine, {patch.first, patch.second}); });
}

void add_end(Machine& machine, const std::string& at) {
    Hook end{.at = at};
    for (const Hook& hook : hooks_of(machine).hooks()) {
        if (hook.at == at) end = hook;
    }
    end.ends = true;
    add_hook(machine, end);
}

// The start-up code that has run so far is no part of history.
void reset_clock(Machine& machine) {
    machine.scheduler().reset_clock(machine.core());
    hooks_of(machine).forget_ticks();
}

void start_in_call(Machine& machine, const LaunchOptions& options, Address windows_start) {
    const Plan& plan = options.plan;
    std::vector<CallText> calls;
    for (const std::string& text : plan.calls) {
        calls.push_back(parse_call(text));
        if (calls.back().abi.empty()) calls.back().abi = plan.abi;
    }
    hooks_of(machine).follow_loader(machine);
    if (windows_start != 0) run_to(machine, windows_start);
    initialise(machine);
    enter_calls(machine, calls, [&] { return read_whole_input(machine, options); });
    const cpu::CallFrame frame = *machine.core().calls().top();
    machine.core().calls() = {};
    machine.core().calls().push(frame);
}

size_t find_register(const Machine& machine, const std::string& spelling) {
    const cpu::Traits& traits = machine.traits();
    const std::string name =
        lower_case(spelling.substr(spelling.starts_with('$') || spelling.starts_with('%') ? 1 : 0));
    if (name == "pc" || name == "sp") return name == "pc" ? traits.pc_register : traits.sp_register;
    if (const auto index = machine.architecture().find_register(name)) return *index;
    std::string choices;
    for (size_t i = 0; i <= traits.pc_register; ++i)
        choices += fmt::format("{}, ", machine.architecture().registers()[i].name);
    throw std::runtime_error(fmt::format("{} has no register '{}'; it has {}and more", traits.name, spelling, choices));
}

void set_register(Machine& machine, const std::string& name, const std::string& text) {
    const size_t index = find_register(machine, name);
    const Argument value = parse_value_in(machine, text);
    const bool is_plain = value.kind == Argument::Kind::Plain;
    const abi::Scalar scalar =
        is_plain ? value.value
                 : abi::Scalar{.bits = hooks_of(machine).keep(machine, {value.bytes.begin(), value.bytes.end()})};
    const bool is_general = machine.architecture().registers()[index].kind == cpu::RegisterInfo::Kind::General;
    machine.architecture().write_integer(
        machine.state(), index, is_general ? abi::slot_bits(hooks_of(machine).convention(), scalar) : scalar.bits);
}

void carry_out(Machine& machine, const LaunchOptions& options, Address windows_start) {
    const Plan& plan = options.plan;
    const auto set_registers = [&](bool stack_pointer) {
        for (const auto& setting : plan.registers) {
            for_option("--reg", [&] {
                if ((find_register(machine, setting.first) == machine.traits().sp_register) != stack_pointer) return;
                set_register(machine, setting.first, setting.second);
            });
        }
    };
    set_registers(true);  // the call's arguments go on the user's stack
    if (!plan.calls.empty()) for_option("--call", [&] { start_in_call(machine, options, windows_start); });
    if (!plan.until.empty()) for_option("--until", [&] { add_end(machine, plan.until); });
    set_registers(false);
    if (cpu::Supervisor* supervisor = machine.core().supervisor()) supervisor->resync();
}

}  // namespace

void begin(Machine& machine, const LaunchOptions& options) {
    const Plan& plan = options.plan;
    const auto* system = dynamic_cast<const windows::Subsystem*>(&machine.system());
    const Address windows_start = system ? system->first_stop(!plan.calls.empty()) : 0;
    install_hooks(machine, options, system != nullptr);
    if (system == nullptr) cover_undefined(machine);
    check_printing_hooks(options);
    add_patches(machine, plan);
    for (const Hook& hook : plan.hooks) for_option("--hook", [&] { add_hook(machine, hook); });
    if (windows_start != 0 && plan.calls.empty()) {
        run_to(machine, windows_start);
        if (!options.entry.empty()) machine.state().pc = find_entry(machine, options);
        reset_clock(machine);
    }
    carry_out(machine, options, windows_start);
    if (!plan.calls.empty()) reset_clock(machine);
}

// A name that the first program lacks may be a later one's.
void begin_before_followed(Machine& machine, const LaunchOptions& options) {
    LaunchOptions first = options;
    first.symbols.clear();
    install_hooks(machine, first, false);
    check_printing_hooks(options);
    for (const Hook& hook : options.plan.hooks) {
        if (!is_address(hook.at)) for_option("--hook", [&] { hooks_of(machine).add(machine, hook); });
    }
}

bool has_plan_for_followed(const LaunchOptions& options) {
    const Plan& plan = options.plan;
    const auto needs_program = [&](const Hook& hook) { return is_address(hook.at) || !options.symbols.empty(); };
    return !plan.calls.empty() || !plan.until.empty() || !plan.registers.empty() || !plan.patches.empty() ||
           std::any_of(plan.hooks.begin(), plan.hooks.end(), needs_program);
}

void begin_followed(Machine& machine, const LaunchOptions& options) {
    hooks_of(machine).take_names(read_names(machine, options));
    add_patches(machine, options.plan);
    for (const Hook& hook : options.plan.hooks) {
        for_option("--hook",
                   [&] { is_address(hook.at) ? add_hook(machine, hook) : hooks_of(machine).add(machine, hook); });
    }
    carry_out(machine, options, 0);
}

}  // namespace targets
