// Window classes.
#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/gui/lifetime.hpp"
#include "targets/windows/gui/messages.hpp"
#include "targets/windows/gui/resources.hpp"
#include "targets/windows/imports/rows.hpp"

namespace targets::windows {
namespace {

using namespace gui;

template <bool kIsExtended>
u64 register_class(ImportContext& call, bool is_wide) {
    const u64 word = call.word_size();
    const Address procedure = call.word() + (kIsExtended ? 8 : word);
    const Address menu = procedure + 5 * word + 8;
    const WindowClass added{lower_case(name_at(call, call.load_word(menu + word), is_wide)), call.load_word(procedure),
                            is_wide, name_at(call, call.load_word(menu), is_wide)};
    auto& classes = desktop_of(call).classes;
    if (call.failed() || classes.size() >= Desktop::kMaxObjects) return call.fail(kErrorNotEnoughMemory);
    for (const WindowClass& known : classes) {
        if (known.name == added.name) return call.fail(kErrorClassAlreadyExists);
    }
    classes.push_back(added);
    return kFirstAtom + classes.size() - 1;
}

u64 unregister_class(ImportContext& call, bool is_wide) {
    const std::string name = lower_case(name_at(call, call.word(), is_wide));
    for (WindowClass& known : desktop_of(call).classes) {
        if (known.name != name || call.failed()) continue;
        known = {};  // it keeps its place, which gives the atoms
        return 1;
    }
    return call.fail(kErrorClassDoesNotExist);
}

// A program makes its own kind of control from this: it registers a copy, whose procedure calls the original.
template <bool kIsExtended>
u64 get_class(ImportContext& call, bool is_wide) {
    const auto [instance, start, out] = call.words<3>();
    const std::string name = lower_case(name_at(call, start, is_wide));
    const auto kind = find_control(name);
    Address found = kind ? entry_of(call, procedure_name(*kind), is_wide) : 0;
    for (const WindowClass& known : call.process.desktop->classes) found = known.name == name ? known.procedure : found;
    if (found == 0) return call.fail(kErrorClassDoesNotExist);
    const u64 word = call.word_size();
    const Address style = out + (kIsExtended ? 4 : 0), procedure = out + (kIsExtended ? 8 : word);
    call.fill(style, procedure - style + (kIsExtended ? 8 : 7) * word + 8, 0);
    call.store_word(procedure, found);
    call.store_word(procedure + word + 8, instance);
    call.store_word(procedure + 6 * word + 8, start);
    return 1;
}

void fill(Rows& rows) {
    rows.add_both<register_class<false>>("RegisterClass", 1);
    rows.add_both<register_class<true>>("RegisterClassEx", 1);
    rows.add_both<unregister_class>("UnregisterClass", 2);
    rows.add_both<get_class<false>>("GetClassInfo", 3);
    rows.add_both<get_class<true>>("GetClassInfoEx", 3);
}

}  // namespace

std::span<const Import> user32_classes() {
    static const Rows rows(fill);
    return rows.all();
}

}  // namespace targets::windows
