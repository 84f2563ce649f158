// Finds the functions that hooks name, also in libraries that are loaded later.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "targets/config/path.hpp"
#include "targets/config/plan.hpp"
#include "targets/hooks/hooks.hpp"
#include "targets/hooks/nvram.hpp"
#include "targets/hooks/sites.hpp"

namespace targets::hooks {
namespace {

using analysis::BestMatches;
using Match = analysis::NamePattern::Match;

// The dynamic loader, in a Linux program that has one.
const Module* find_loader(const Machine& machine, const std::vector<Module>& modules) {
    return modules.size() > 1 && machine.inspection().is_linux() ? &modules[1] : nullptr;
}

// A short form of a name means only functions of the user's own file, and only if nothing has that name in full.
BestMatches matches_in(const Module& module, const std::vector<image::Symbol>& functions,
                       const std::vector<Module>& loaded, std::string_view at) {
    const BestMatches best = PlacePattern(at).among(functions, module);
    const Module* subject = find_subject(loaded);
    const bool is_subject = subject != nullptr && subject->start == module.start;
    return best.match == Match::Short && !is_subject && at.find("::") == std::string::npos ? BestMatches{} : best;
}

BestMatches matches_of(const Machine& machine, const PlaceNames& listed, std::string_view at) {
    const std::vector<Module> loaded = machine.inspection().modules(machine);
    BestMatches all;
    for (const Module& module : loaded) {
        const BestMatches own = matches_in(module, read_functions(machine, module), loaded, at);
        for (const image::Symbol& symbol : own.symbols) all.add(own.match, symbol);
    }
    const BestMatches given = PlacePattern(at).among(listed);
    for (const image::Symbol& symbol : given.symbols) all.add(given.match, symbol);
    return all;
}

// Where a library may yet bring a function called `add`, that is no address.
bool may_be_address(const Machine& machine, const std::vector<Module>& modules, std::string_view at) {
    return !find_loader(machine, modules) || std::any_of(at.begin(), at.end(), [](u8 c) { return std::isdigit(c); });
}

}  // namespace

bool is_address(std::string_view at) {
    const auto is_digit = [](u8 c) { return std::isdigit(c) != 0; };
    const bool is_hexadecimal = std::all_of(at.begin(), at.end(), [](u8 c) { return std::isxdigit(c) != 0; });
    return is_digit(at.front()) || (is_hexadecimal && std::any_of(at.begin(), at.end(), is_digit));
}

const Hook* Hooks::find_hook(const std::string& at) const {
    const auto found = std::find_if(hooks().begin(), hooks().end(), [&](const Hook& hook) { return hook.at == at; });
    return found == hooks().end() ? nullptr : &*found;
}

std::vector<Address> Hooks::places_of(const Hook& hook) const {
    std::vector<Address> places;
    for (const auto& [address, site] : state_.table->sites) {
        if (site.name == hook.at && site.kind == Site::Kind::Function) places.push_back(address);
    }
    return places;
}

std::vector<std::pair<Address, Hooks::Site>> Hooks::search(const Machine& machine, const Hook& hook) const {
    std::vector<std::pair<Address, Site>> found;
    const std::vector<Module> loaded = machine.inspection().modules(machine);
    for (const image::Symbol& symbol : matches_of(machine, listed(), hook.at).symbols)
        found.push_back({symbol.address, {symbol.is_indirect ? Site::Kind::Resolver : Site::Kind::Function, hook.at}});
    if (!found.empty() || !may_be_address(machine, loaded, hook.at)) return found;
    if (const auto address = place_address(machine, loaded, hook.at, listed().image_base))
        found.push_back({*address, {.name = hook.at}});
    return found;
}

Address Hooks::find_jump(const Machine& machine, const Hook& hook) const {
    const auto places = search(machine, {.at = hook.jump});
    if (places.size() > 1) matches_of(machine, listed(), hook.jump).only(hook.jump);
    if (!places.empty() && places[0].second.kind == Site::Kind::Function) return places[0].first;
    throw std::runtime_error(fmt::format("the hook at {} cannot go to '{}', {}", hook.at, printable(hook.jump),
                                         places.empty()
                                             ? "which is neither a loaded function's name nor a hexadecimal address"
                                             : "whose code the C library chooses at load time; use `like`"));
}

void Hooks::check(const Machine& machine, const Hook& hook) const {
    if (!hook.abi.empty()) abi::find_convention(hook.abi, convention().abi);
    if (hook.value) parse_result(*hook.value, machine.memory());
    for (const auto& [position, value] : hook.writes) parse_contents(value, machine.memory());
    const std::vector<Module> loaded = machine.inspection().modules(machine);
    if (!hook.jump.empty() && !find_loader(machine, loaded)) find_jump(machine, hook);
    if (find_loader(machine, loaded) || !search(machine, hook).empty()) return;
    throw std::runtime_error(fmt::format(
        "'{}' is neither a function's name nor a hexadecimal address; --symbols gives a stripped file names",
        printable(hook.at)));
}

void Hooks::add(Machine& machine, const Hook& hook) {
    remove(machine, hook.at);
    state_.table.edit().hooks.push_back(hook);
    for (auto& [address, site] : search(machine, hook)) bind(machine, address, std::move(site));
    follow_loader(machine);
}

void Hooks::add_patch(Machine& machine, Patch patch) {
    const std::vector<Module> loaded = machine.inspection().modules(machine);
    follow_loader(machine);
    for (const Module& module : loaded) patch_module(machine, patch, module);
    if (!find_loader(machine, loaded) && !state_.table->ever_patched.contains(patch.at)) {
        throw std::runtime_error(
            fmt::format("'{}' is neither a symbol nor a hexadecimal address; --symbols gives a stripped file names",
                        printable(patch.at)));
    }
    state_.table.edit().patches.push_back(std::move(patch));
}

void Hooks::patch_module(Machine& machine, const Patch& patch, const Module& module) {
    if (patch.apply(machine, module, listed())) state_.table.edit().ever_patched.insert(patch.at);
}

void Hooks::take_names(Names listed) { state_.listed = std::make_shared<const Names>(std::move(listed)); }

// The hooks go on by their names. Addresses and --until were meant for the old program.
void Hooks::begin_program(Machine& machine) {
    const cpu::Abi abi = machine.traits().model.abi;
    const State old = state_;
    const State fresh{.convention = &abi::default_convention(abi, false),
                      .runtime = {.streams = old.runtime.streams},
                      .listed = std::make_shared<const Names>()};
    state_ = fresh;
    for (const Hook& hook : old.table->hooks) {
        if (!hook.ends && !is_address(hook.at) && (hook.abi.empty() || abi == old.convention->abi)) add(machine, hook);
    }
    for (const Patch& patch : old.table->patches) {
        if (!is_address(patch.at)) state_.table.edit().patches.push_back(patch);
    }
    if (!state_.table->patches.empty() || nvram_of(machine) != nullptr) follow_loader(machine);
}

void Hooks::remove(Machine& machine, const std::string& at) {
    for (const auto& [address, site] : std::map(state_.table->sites)) {
        if (site.name == at) unbind(machine, address);
    }
    std::erase_if(state_.table.edit().hooks, [&](const Hook& hook) { return hook.at == at; });
}

void Hooks::bind(Machine& machine, Address address, Site site) {
    const Hook& hook = *find_hook(site.name);
    site.pops = !abi::callees_may_pop(convention().abi) ? 0
                : hook.pops                             ? hook.pops
                                                        : find_popped_bytes(machine, address);
    // Only on Windows is a function of unknown code likely to pop anything.
    if (!site.pops && !state_.runtime.is_microsoft) site.pops = 0;
    Table& table = state_.table.edit();
    table.ever_bound.insert(site.name);
    table.sites[address] = std::move(site);
    intercept(machine, address);
}

void Hooks::intercept(Machine& machine, Address address) {
    for (const Address alias : machine.inspection().aliases_of(address)) machine.core().intercepts().insert(alias);
    if (machine.core().intercepts().contains(address)) return;
    machine.core().intercepts().insert(address);
    state_.table.edit().intercepts.insert(address);
}

void Hooks::unbind(Machine& machine, Address address) {
    Table& table = state_.table.edit();
    table.sites.erase(address);
    if (!table.fallbacks.contains(address) && table.intercepts.erase(address) != 0) {
        machine.core().intercepts().erase(address);
    }
}

void Hooks::follow_loader(Machine& machine) {
    const std::vector<Module> loaded = machine.inspection().modules(machine);
    if (!machine.inspection().is_linux()) return;
    if (const Module* loader = find_loader(machine, loaded)) state_.loader = *loader;
    for (const auto& [start, old] : std::map(state_.table->searched)) {
        const auto is_same = [&was = old](const Module& m) { return m.start == was.start && m.path == was.path; };
        if (std::any_of(loaded.begin(), loaded.end(), is_same)) continue;
        Table& table = state_.table.edit();
        table.searched.erase(start);
        table.jumps.clear();
        table.fallbacks.erase(table.fallbacks.lower_bound(start), table.fallbacks.lower_bound(old.end));
        for (auto next = table.intercepts.lower_bound(start); next != table.intercepts.end() && *next < old.end;) {
            unbind(machine, *next++);
        }
    }
    for (const Module& module : loaded) {
        if (module.start == module.end || state_.table->searched.contains(module.start)) continue;
        state_.table.edit().searched[module.start] = module;
        search_module(machine, module);
        if (&module != find_subject(loaded)) continue;
        for (const auto& [name, address] : listed().symbols) {
            if (find_nvram_function(name) && nvram_of(machine)) fall_back(machine, address, {Site::Kind::Nvram, name});
        }
        for (const Hook& hook : std::vector(hooks())) {
            const bool is_open =
                !state_.table->ever_bound.contains(hook.at) && may_be_address(machine, loaded, hook.at);
            const auto address = is_open ? place_address(machine, loaded, hook.at, listed().image_base) : std::nullopt;
            if (address) bind(machine, *address, {.name = hook.at});
        }
    }
}

void Hooks::mark_missing(Machine& machine, Address function, std::string advice) {
    fall_back(machine, function, {Site::Kind::Missing, std::move(advice)});
}

void Hooks::fall_back(Machine& machine, Address address, Site site) {
    state_.table.edit().fallbacks[address] = std::move(site);
    intercept(machine, address);
}

void Hooks::search_module(Machine& machine, const Module& module) {
    const std::vector<image::Symbol> symbols = read_functions(machine, module);
    const bool is_stand_in = std::any_of(symbols.begin(), symbols.end(),
                                         [](const image::Symbol& symbol) { return symbol.name == kStandInMark; });
    const bool has_nvram = nvram_of(machine) != nullptr;
    for (const image::Symbol& symbol : symbols) {
        if (symbol.name == "_dl_debug_state") fall_back(machine, symbol.address, {Site::Kind::Loader});
        if (has_nvram && find_nvram_function(symbol.name)) {
            fall_back(machine, symbol.address, {Site::Kind::Nvram, symbol.name});
        } else if (is_stand_in) {
            fall_back(
                machine, symbol.address,
                {Site::Kind::Missing, fmt::format("{0} was called, but {1} is missing; get past it with --hook '{0}=0'",
                                                  analysis::source_name(symbol.name), name_of(module.path))});
        }
    }
    const std::vector<Module> loaded = machine.inspection().modules(machine);
    for (const Hook& hook : std::vector(hooks())) {
        const BestMatches own = matches_in(module, symbols, loaded, hook.at);
        if (own.symbols.empty()) continue;
        // The module may have in full a name that was taken for a short form, or the other way round.
        const bool has_rivals = own.match == Match::Short || !places_of(hook).empty();
        const BestMatches best = has_rivals ? matches_of(machine, listed(), hook.at) : own;
        for (const Address place : places_of(hook)) {
            const auto is_here = [&](const image::Symbol& symbol) { return symbol.address == place; };
            const Module* subject = find_subject(loaded);
            if (subject != nullptr && place >= subject->start && place < subject->end &&
                std::ranges::none_of(best.symbols, is_here))
                unbind(machine, place);
        }
        if (own.match < best.match) continue;
        for (const image::Symbol& symbol : own.symbols)
            bind(machine, symbol.address, {symbol.is_indirect ? Site::Kind::Resolver : Site::Kind::Function, hook.at});
    }
    for (const Patch& patch : std::vector(state_.table->patches)) {
        try {
            patch_module(machine, patch, module);
        } catch (const std::runtime_error& cause) {
            machine.notify(fmt::format("--patch: {}", cause.what()));
        }
    }
}

}  // namespace targets::hooks
