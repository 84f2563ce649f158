#pragma once

#include <set>

#include "targets/files/shared.hpp"
#include "targets/hooks/call.hpp"
#include "targets/hooks/hook_text.hpp"
#include "targets/hooks/patches.hpp"
#include "targets/hooks/sequence.hpp"

namespace targets::hooks {

// Serves hooks, and the returns from emustub's own calls.
class Hooks final : public Interceptor {
public:
    using Names = PlaceNames;

    Hooks(const abi::Convention& convention, Runtime runtime, Names listed);

    const abi::Convention& convention() const { return *state_.convention; }  // the file's
    Runtime& runtime() { return state_.runtime; }

    // ---- Hooks (binding.cpp). One whose function is not loaded yet waits for it.
    void check(const Machine& machine, const Hook& hook) const;  // throws unless `add` can take it
    void add(Machine& machine, const Hook& hook);                // in place of any other with the same `at`
    void add(Machine& machine, const std::string& text) override { add(machine, parse_hook(text)); }
    void remove(Machine& machine, const std::string& at) override;
    const std::vector<Hook>& hooks() const { return state_.table->hooks; }
    std::vector<Address> places_of(const Hook& hook) const;
    const Names& listed() const { return *state_.listed; }
    void take_names(Names listed);  // for a program that an exec has started, in which addresses then mean something
    void follow_loader(Machine& machine);                                       // from now on; `add` does it too
    void mark_missing(Machine& machine, Address function, std::string advice);  // with no hook, it stops the run

    void add_patch(Machine& machine, Patch patch);  // throws if it can never be applied

    // ---- Calls. The machine is Finished when the last returns, and exits if it goes on from there.
    void await(CallSequence calls);
    const CallSequence* calls() const { return state_.calls ? &*state_.calls : nullptr; }
    void give_input(Machine& machine, ByteView bytes) { state_.calls->give_input(machine, bytes); }
    std::optional<CallResults> result(const Machine& machine) const;              // if it stands at that return
    void forget_ticks() { state_.stopped_at = state_.logged_at = std::nullopt; }  // when the clock is set back

    Address keep(Machine& machine, const std::string& bytes);  // in the guest's memory, once and for good

    std::unique_ptr<Interceptor> clone() const override;
    void add_to(cpu::Digest& digest) const override;
    std::optional<Event> handle(Machine& machine, const cpu::Stop& stop) override;
    void begin_program(Machine& machine) override;
    void add_notes_of(const Interceptor& other) override;
    std::vector<std::string> closing_notes() const override;

private:
    struct Site {
        enum class Kind : u8 {
            Function,
            Resolver,  // of an indirect function, which returns the real one
            Resolved,  // where that resolver returns to
            Missing,   // in a library that is not there; `name` is what to tell the user
            Nvram,     // one of nvram_functions, which `name` names
            Loader,    // called when the list of libraries has changed
        };

        Kind kind = Kind::Function;
        std::string name;  // the hook's `at`
        std::optional<u64> pops;
    };
    struct Table {
        std::vector<Hook> hooks;
        std::map<Address, Site> sites;
        std::map<Address, Site> fallbacks;     // for addresses with no hook
        std::set<Address> intercepts;          // those that the system has not asked for
        std::map<Address, Module> searched;    // by start
        std::map<std::string, Address> jumps;  // the places that hooks have gone to
        std::vector<Patch> patches;
        std::set<std::string> ever_bound;
        std::set<std::string> ever_patched;
    };
    struct ParsedNumber {
        std::string text;
        unsigned address_bits;
        abi::Scalar value;
    };
    struct State {
        const abi::Convention* convention;
        Runtime runtime;
        std::shared_ptr<const Names> listed;
        files::Shared<Table> table;
        files::Shared<std::map<std::string, Address>> strings;  // that hooks have returned
        files::Shared<std::set<std::string>> misses;
        std::optional<CallSequence> calls;
        std::optional<Tick> stopped_at;
        std::optional<Tick> logged_at;
        Module loader;
    };

    const Hook* find_hook(const std::string& at) const;
    std::vector<std::pair<Address, Site>> search(const Machine& machine, const Hook& hook) const;
    void bind(Machine& machine, Address address, Site site);
    void unbind(Machine& machine, Address address);
    void intercept(Machine& machine, Address address);

    void search_module(Machine& machine, const Module& module);
    void fall_back(Machine& machine, Address address, Site site);
    void patch_module(Machine& machine, const Patch& patch, const Module& module);
    Address find_jump(const Machine& machine, const Hook& hook) const;  // or throws

    std::optional<Event> serve_return(Machine& machine);
    std::optional<Event> serve_site(Machine& machine, const cpu::Stop& stop, const Site& site);
    std::optional<Event> serve_hook(Machine& machine, const cpu::Stop& stop, const Hook& hook, const Site& site);
    std::optional<Event> jump(Machine& machine, const Hook& hook, const abi::Convention& rules);
    u64 answer(HookContext& call, const Hook& hook);
    u64 look_up(HookContext& call, const Hook& hook);
    u64 fixed_value(HookContext& call, const Hook& hook);

    State state_;
    std::optional<ParsedNumber> last_number_;  // that a hook returned, since parsing costs more than the rest of a call
};

// For a machine that `begin` has set up.
inline Hooks& hooks_of(Machine& machine) { return static_cast<Hooks&>(*machine.hooks()); }
inline const Hooks& hooks_of(const Machine& machine) { return static_cast<const Hooks&>(*machine.hooks()); }

}  // namespace targets::hooks
